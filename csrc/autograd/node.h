// A node of the autograd graph. An operator's node is evaluated here, from its declaration;
// any other is an instance of a Python subclass with a `_backward` method.
#pragma once

#include "dispatch/op.h"

namespace rl {

// Where the gradient of one input goes.
struct Edge {
  Node* node;  // owned; null if the input needs no gradient
  uint32_t output_index;
  int32_t position;  // in a list argument, or -1
  uint8_t parameter;
};

struct Saved {
  PyObject* value;   // owned; null once released
  uint32_t version;  // the sum, for a tuple of tensors
  Source source;
  bool is_data;  // so backward releases it
};

// What a gradient for one of the node's outputs must look like.
struct OutputForm {
  int32_t first_dim;
  uint8_t ndim;
  DType dtype;
  Device device;
};

struct NodeContents {
  SmallVector<Edge, 2> edges;
  SmallVector<Saved, 3> saved;
  SmallVector<OutputForm, 1> outputs;
  SmallVector<int64_t, 4> dims;
};

struct Node {
  PyObject ob_base;
  const Declaration* declaration;
  Tensor* variable;  // the leaf that an accumulator serves
  PyObject* hooks;
  PyObject* dict;
  PyObject* weak_references;
  int64_t sequence;
  // Scratch for backward_order().
  uint64_t visit;
  int32_t waiting;
  DType common;  // what a pointwise operator computed in
  bool is_compiled;
  NodeContents contents;
};

extern PyTypeObject* node_type;
void add_node_type(PyObject* module);
Node* expect_node(PyObject* object);

// The subclass that shows as `name`.
PyTypeObject* node_type_named(PyObject* name);
int64_t next_sequence_number();
Ref<Node> new_node(PyTypeObject* type);
void add_output(Node* node, const Tensor* output);

// A gradient or None per edge. `wanted` is a set of the nodes that need one, or None for all.
Ref<> evaluate_node(Node* node, PyObject* grads, PyObject* wanted);
// What the derivative by one parameter makes of `grads`, for a call that gave the tuple `results`.
Ref<> derive(const Call& call, PyObject* results, int64_t parameter, PyObject* grads);
// Adds each gradient to the list that `buffers` holds for its edge's node.
void deliver_gradients(Node* node, PyObject* gradients, PyObject* buffers);
// The nodes to run, in order. With `targets`, only those that lead to one of them.
Ref<> backward_order(PyObject* roots, PyObject* targets);

}  // namespace rl
