// tensor[key] and tensor[key] = value.
#pragma once

#include "tensor/tensor.h"

namespace rl {

Ref<> get_item(Tensor* tensor, PyObject* key);
void set_item(Tensor* tensor, PyObject* key, PyObject* value);

}  // namespace rl
