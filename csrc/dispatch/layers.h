// The stack of layers, which rushlight/_dispatch/layers.py describes.
#pragma once

#include "dispatch/op.h"

namespace rl {

// Whether what is done with `tensor` must go through the operators, so that a layer hears of it.
inline bool has_layer(const Tensor* tensor) {
  return interception_used && (thread_state.layers || tensor->storage->is_wrapper);
}
inline bool has_layer(std::span<PyObject* const> values) {
  return interception_used && std::ranges::any_of(values, [](PyObject* value) {
           return is_tensor(value) && has_layer(as_tensor(value));
         });
}

// Gives the call to the next layer, or performs it if there is none.
Ref<> route_through_layers(Call& call);
// What follows when a layer declines an operator that calls others.
Ref<> expand(Call& call);
// The call's results as meta tensors. It raises as the call would, and no layer hears of it.
Ref<> plan(Call& call);

}  // namespace rl
