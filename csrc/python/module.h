// The parts of rushlight._core. rushlight/_core.pyi documents what they give to Python.
#pragma once

#include "tensor/tensor.h"

namespace rl {

void add_tensor_type(PyObject* module);
void add_tensor_functions(PyObject* module);
void add_graph_functions(PyObject* module);

// `tensor` again, with its history, as an instance of `type`.
Ref<> as_subclass(Tensor* tensor, PyTypeObject* type);

}  // namespace rl
