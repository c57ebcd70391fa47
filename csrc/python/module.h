// The parts of rushlight._core. rushlight/_core.pyi documents what they give to Python.
#pragma once

#include "tensor/entries.h"
#include "tensor/tensor.h"

namespace rl {

void add_tensor_type(PyObject* module);
void add_switch_type(PyObject* module);
void add_sizes_type(PyObject* module);
void add_module_calls(PyObject* module);
void add_tensor_functions(PyObject* module);
void add_graph_functions(PyObject* module);
void add_dlpack_functions(PyObject* module);

// A tensor whose first element is at `first`, in memory that `owner` keeps alive.
Ref<Tensor> borrow_tensor(char* first, DType dtype, Geometry geometry, PyObject* owner,
                          bool read_only);

// `tensor` again, with its history, as an instance of `type`.
Ref<> as_subclass(Tensor* tensor, PyTypeObject* type);

}  // namespace rl
