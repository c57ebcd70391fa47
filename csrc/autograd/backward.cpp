// The native steps of the backward engine in rushlight/autograd/_engine.py.
#include <queue>

#include "autograd/history.h"
#include "autograd/saved.h"
#include "dispatch/layers.h"
#include "tensor/constants.h"

namespace rl {
namespace {

// Python code may replace or resize these sequences, so each use checks them again.
std::span<PyObject*> expect_items(PyObject* sequence, size_t count) {
  if ((!PyList_Check(sequence) && !PyTuple_Check(sequence)) || items(sequence).size() != count) {
    fail(ErrorKind::Runtime, "expected a sequence of ", count, " gradients");
  }
  return items(sequence);
}

bool is_wanted(const Edge& edge, PyObject* wanted) {
  return edge.node && (wanted == Py_None || check(PySet_Contains(wanted, as_object(edge.node))));
}

// `kept(source)` gives what the derivative needs of the forward call. Its kernel records nothing,
// so it is not used if `builds_graph(values)`.
template <class Kept, class BuildsGraph>
Ref<> apply_derivative(const Declaration& declaration, int parameter, DType common, PyObject* grads,
                       const Kept& kept, const BuildsGraph& builds_graph) {
  static Imported zeros_like("zeros_like");
  static Imported as_operand("as_operand");
  const std::optional<Derivative>& derivative = declaration.derivatives[parameter];
  PyObject* grad = items(grads)[0];
  if (!derivative) return call(zeros_like, grad);
  if (!derivative->function) return share(grad);

  const size_t count = derivative->sources.size();
  Ref<> held[kMaxParameters];
  PyObject* values[kMaxParameters];
  Role roles[kMaxParameters];
  for (size_t i = 0; i < count; ++i) {
    const Source source = derivative->sources[i];
    roles[i] = source.what == Given::Argument ? declaration.roles[source.index] : Role::Operand;
    values[i] = held[i] =
        source.is_gradient() ? share(source.what == Given::Grad ? grad : grads) : kept(source);
  }
  if (derivative->fused) {
    const std::span<PyObject* const> given{values, count};
    if (!builds_graph(given) && shortcuts_enabled && category(common) == Category::Float &&
        !has_layer(given)) {
      return apply_formula(derivative->fused->loop_for(common), common, given, roles);
    }
    // Run as Python, the formula gets what its kernel would: tensors of one dtype.
    for (size_t i = 0; i < count; ++i) {
      if (roles[i] == Role::Mask || (is_tensor(values[i]) && as_tensor(values[i])->dtype == common))
        continue;
      values[i] = held[i] = call(as_operand, values[i], dtype_object(common));
    }
  }
  const Override<PyObject*> as_they_are(thread_state.casts, nullptr);
  return call_with(derivative->function, values, count);
}

Ref<> evaluate_derivative(Node* node, int parameter, PyObject* grads) {
  const bool builds_graph = thread_state.grad_enabled;
  const auto kept = [&](Source source) {
    const auto saved = std::ranges::find(node->contents.saved, source, &Saved::source);
    if (saved == node->contents.saved.end())
      fail(ErrorKind::Runtime, "the node was never completed");
    return unpack(node, *saved, builds_graph);
  };
  return apply_derivative(*node->declaration, parameter, node->common, grads, kept,
                          [&](auto) { return builds_graph; });
}

// Sums over what was broadcast, and casts. Anything but a tensor is a gradient yet to be placed.
Ref<> conform(Node* node, int index, Ref<> gradient) {
  static Imported conform_gradient("conform");
  if (!is_tensor(gradient)) return gradient;
  const Edge& edge = node->contents.edges[index];
  const NodeContents& receiver = edge.node->contents;
  OutputForm form = receiver.outputs[edge.output_index];
  Dims shape{&receiver.dims[form.first_dim], form.ndim};
  if (const Tensor* leaf = edge.node->variable) {  // whose data may have been replaced since
    form = {0, leaf->ndim, leaf->dtype, leaf->device()};
    shape = leaf->shape();
  }
  const Tensor* tensor = as_tensor(gradient);
  if (tensor->dtype == form.dtype && tensor->device() == form.device &&
      same_dims(tensor->shape(), shape)) {
    return gradient;
  }
  return call(conform_gradient, gradient, tuple_of(shape), dtype_object(form.dtype),
              device_object(form.device), node, integer(index));
}

}  // namespace

Ref<> evaluate_node(Node* node, PyObject* grads, PyObject* wanted) {
  static PyObject* const backward_name = PyUnicode_InternFromString("_backward");
  const auto& edges = node->contents.edges;
  const auto incoming = expect_items(grads, node->contents.outputs.size());
  Ref<> several;  // the gradients that one function gave together
  if (!node->declaration) {
    several = own(into_python([&] {
      return PyObject_CallMethodObjArgs(as_object(node), backward_name, grads, wanted, nullptr);
    }));
    expect_items(several, edges.size());
    several = own(PySequence_Tuple(several));
  } else if (std::ranges::count(incoming, Py_None) == Py_ssize_t(incoming.size())) {
    return make_tuple(edges.size(), [](int) { return none(); });
  }
  // Neighbouring edges often take their gradients from one call, which is then made only once.
  const void* maker = nullptr;  // of `several`
  return make_tuple(edges.size(), [&](int i) {
    const Edge edge = edges[i];
    if (!is_wanted(edge, wanted)) return none();
    if (!node->declaration) return conform(node, i, share(items(several)[i]));
    const std::optional<Derivative>& derivative = node->declaration->derivatives[edge.parameter];
    const bool is_joint = derivative && derivative->position >= 0;
    const int position = is_joint ? derivative->position : edge.position;
    if (position < 0) return conform(node, i, evaluate_derivative(node, edge.parameter, grads));
    const void* needed = is_joint ? static_cast<const void*>(derivative->function) : &derivative;
    if (std::exchange(maker, needed) != needed) {
      several = own(PySequence_Tuple(evaluate_derivative(node, edge.parameter, grads).get()));
    }
    Ref<> gradient = own(PySequence_GetItem(several, position));
    if (PyFunction_Check(gradient.get())) {  // put off until it was known to be wanted
      const Override<PyObject*> as_they_are(thread_state.casts, nullptr);
      gradient = call(gradient.get());
    }
    return conform(node, i, std::move(gradient));
  });
}

Ref<> derive(const Call& call, PyObject* results, int64_t parameter, PyObject* grads) {
  const Declaration& declaration = call.declaration;
  if (parameter < 0 || parameter >= declaration.arity || !PyTuple_Check(results) ||
      !PyTuple_Check(grads) || items(grads).empty()) {
    fail(ErrorKind::Type, "expected a tuple of results, a parameter's index and a tuple of grads");
  }
  const auto kept = [&](Source source) {
    if (source.what == Given::Result) return own(PySequence_GetItem(results, source.index));
    return fact_about(source.what, call.values[source.index]);
  };
  const auto builds_graph = [](std::span<PyObject* const> values) {
    return thread_state.grad_enabled && std::ranges::any_of(values, [](PyObject* value) {
             return is_tensor(value) && as_tensor(value)->requires_grad();
           });
  };
  const DType common = declaration.kind == Kind::Pointwise ? pointwise_dtype(call) : DType{};
  return apply_derivative(declaration, parameter, common, grads, kept, builds_graph);
}

void deliver_gradients(Node* node, PyObject* gradients, PyObject* buffers) {
  static Imported accumulate("accumulate");
  const auto& edges = node->contents.edges;
  if (!PyDict_Check(buffers)) fail(ErrorKind::Type, "the buffers must be a dict");
  for (int i = 0; i < edges.size(); ++i) {
    const Edge edge = edges[i];
    PyObject* gradient = expect_items(gradients, edges.size())[i];
    if (!edge.node || gradient == Py_None) continue;
    const int count = edge.node->contents.outputs.size();
    Ref<> buffer = share(PyDict_GetItem(buffers, as_object(edge.node)));
    if (!buffer) {
      buffer = own(PyList_New(count));
      for (int k = 0; k < count; ++k) PyList_SET_ITEM(buffer.get(), k, none().release());
      check(PyDict_SetItem(buffers, as_object(edge.node), buffer));
    }
    PyObject*& sum = expect_items(buffer, count)[edge.output_index];
    if (sum == Py_None && is_tensor(gradient)) {
      replace(sum, gradient);
    } else {
      call(accumulate, buffer, integer(edge.output_index), gradient);
    }
  }
}

Ref<> backward_order(PyObject* roots, PyObject* targets) {
  // No Python runs until the order is known, so the nodes' own fields can hold the marks.
  static uint64_t visits = 0;
  const Ref<> root_tuple = own(PySequence_Tuple(roots));
  const Ref<> target_tuple = own(targets ? PySequence_Tuple(targets) : PyTuple_New(0));
  Ref<> result = own(PyList_New(0));
  const uint64_t reached = ++visits, needed = ++visits;

  std::vector<Node*> order;
  const auto reach = [&](Node* node) {
    if (std::exchange(node->visit, reached) == reached) return;
    node->waiting = 0;
    order.push_back(node);
  };
  for (PyObject* root : items(root_tuple)) reach(expect_node(root));
  const size_t root_count = order.size();
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Edge& edge : order[i]->contents.edges) {
      if (!edge.node) continue;
      reach(edge.node);
      ++edge.node->waiting;
    }
  }

  // Of the nodes whose gradients are whole, the one made last runs first.
  const auto is_earlier = [](const Node* a, const Node* b) { return a->sequence < b->sequence; };
  std::priority_queue<Node*, std::vector<Node*>, decltype(is_earlier)> ready;
  for (Node* root : std::span(order).first(root_count)) {
    if (root->waiting == 0) ready.push(root);
  }
  order.clear();
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const Edge& edge : order.back()->contents.edges) {
      if (edge.node && --edge.node->waiting == 0) ready.push(edge.node);
    }
  }

  for (PyObject* target : items(target_tuple)) expect_node(target)->visit = needed;
  for (auto node = order.rbegin(); targets && node != order.rend(); ++node) {
    for (const Edge& edge : (*node)->contents.edges) {
      if (edge.node && edge.node->visit == needed) (*node)->visit = needed;
    }
  }
  for (Node* node : order) {
    if (!targets || node->visit == needed) check(PyList_Append(result, as_object(node)));
  }
  return result;
}

}  // namespace rl
