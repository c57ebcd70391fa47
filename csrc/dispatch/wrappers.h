// Wrappers: tensors with a shape and no bytes, whose payload belongs to a layer.
#pragma once

#include "dispatch/op.h"

namespace rl {

// Null unless `value` is a wrapper.
inline PyObject* layer_of(PyObject* value) {
  const bool is_wrapper = is_tensor(value) && as_tensor(value)->storage->is_wrapper;
  return is_wrapper ? items(as_tensor(value)->storage->owner)[0] : nullptr;
}
uint8_t manner_of(PyObject* layer);

// It has the dtype, geometry and version of `like`, without its first `dropped` dims.
Ref<Tensor> new_wrapper(PyObject* layer, PyObject* payload, Tensor* like, int dropped = 0);
// Wrappers are views of each other if the tensors that they were made like are.
const Storage* memory_of(const Tensor* tensor);
// Whether the tensor stands for many, as within vmap.
bool is_batched(const Tensor* tensor);
// What a wrapper whose layer is over now stands for. Null for any other tensor.
Ref<Tensor> outlived(Tensor* tensor);
// `value` with those in place of such wrappers, also within tuples.
Ref<> without_outlived(PyObject* value);
// A meta tensor of the same geometry.
Ref<Tensor> without_data(const Tensor* tensor);

// Applies `convert` to a tensor, or to each one in a tuple and in the tuples there.
template <class Convert>
Ref<> map_tensors(PyObject* value, const Convert& convert, int depth = 2) {
  if (is_tensor(value)) return convert(as_tensor(value));
  const auto may_change = [](PyObject* item) { return is_tensor(item) || PyTuple_Check(item); };
  if (depth == 0 || !PyTuple_Check(value) || std::ranges::none_of(items(value), may_change)) {
    return share(value);
  }
  return make_tuple(items(value).size(),
                    [&](size_t i) { return map_tensors(items(value)[i], convert, depth - 1); });
}

void add_wrapper_functions(PyObject* module);

}  // namespace rl
