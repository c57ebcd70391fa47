// How tensors enter the graph: edges, new nodes, views, and writes.
#pragma once

#include "autograd/node.h"

namespace rl {

// Whether grad mode is on and an argument requires a gradient.
inline bool requires_grad(const Call& call) {
  bool any = false;
  call.for_each_tensor([&](const Tensor* tensor, int) { any |= tensor->requires_grad(); });
  return any && thread_state.grad_enabled;
}

void set_requires_grad(Tensor* tensor, bool value);
void set_history(Tensor* tensor, Node* node, uint32_t output_index);
// The same for a tensor that `node` wrote to. Through a view, that rewrites the base's history.
void rewrite_history(Tensor* target, Node* node, uint32_t output_index);
// A view's grad_fn is rebuilt here if its base has been written since.
Node* current_grad_fn(Tensor* tensor);
// The node that receives `tensor`'s gradient, if any; for a leaf, its accumulator.
Ref<Node> gradient_receiver(Tensor* tensor);
// Adds an edge to `input`, which may be null.
void add_edge(Node* node, Tensor* input, int parameter = 0, int position = -1);

// The items of a tuple, or the one result.
inline std::span<PyObject*> results_in(const Ref<>& result) {
  return PyTuple_Check(result) ? items(result) : result.as_span();
}

// Gives the new results of a call their node, if one is wanted. `common` is a pointwise call's
// dtype.
void record_results(const Call& call, const Ref<>& result, DType common = {});
// The node of a call that is about to overwrite `target`, or null if none is wanted.
Ref<Node> start_write(const Call& call, Tensor* target, DType common = {});
void finish_node(Node* node, std::span<Tensor* const> results, bool written);
// Shows the node that a composite or a front made last under its own name, if it has one.
void rename_new_node(PyObject* result, const Call& call, int64_t first_new_node);

void attach_view(Tensor* view, Tensor* source, bool one_of_several);
// Ties a result of a view operator to the call's first argument, as far as it is declared to be.
void tie_view(const Call& call, Tensor* view, bool one_of_several);
// `result` is a new tensor, or a tuple with some. One that is a view of a temporary which nothing
// else can reach becomes an ordinary tensor, so the rules for writing to views do not bind it.
void release_private_bases(PyObject* result);
void check_view_is_ordinary(const Tensor* view, const char* event);
// A copy that stands in for `tensor` in the graph.
Ref<Tensor> copy_with_history(Tensor* tensor);

}  // namespace rl
