// What a node keeps for its derivatives.
#pragma once

#include "autograd/node.h"

namespace rl {

// The shape, dtype or geometry of an argument, if `what` names one; otherwise the argument.
Ref<> fact_about(Given what, PyObject* value);
// Keeps `value`, an argument or a result, or the fact about it that `source` names.
void save(Node* node, Source source, PyObject* value);
// ctx.save_for_backward: a tuple of tensors and Nones.
void save_for_function(Node* node, PyObject* tensors);
// Raises if the value was released or overwritten. A result regains its grad_fn if `with_history`.
Ref<> unpack(Node* node, const Saved& saved, bool with_history);
void release_saved(Node* node);
// (shape, strides, offset, dtype, conj, neg)
Ref<> geometry_tuple(const Tensor* tensor);

}  // namespace rl
