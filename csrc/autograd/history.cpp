// Links tensors to their nodes, and keeps that right through views and writes.
#include "autograd/history.h"

#include <bit>

#include "autograd/saved.h"
#include "dispatch/launch.h"
#include "dispatch/layers.h"

namespace rl {
namespace {

// Null for a composite or a front that has no name of its own.
PyTypeObject* node_type_of(const Call& call) {
  static Imported node_names("node_names");
  auto*& types = call.op->node_types;
  if (!types) [[unlikely]] {
    const Ref<> rows = rl::call(node_names, call.op);
    std::vector<std::pair<uint64_t, PyTypeObject*>> found;
    for (PyObject* row : items(rows)) {
      found.emplace_back(to_int64(items(row)[0]), node_type_named(items(row)[1]));
    }
    if (!types) types = new auto(std::move(found));
  }
  const auto is_unusual = [&](int index) {
    const Parameter& parameter = call.declaration.parameters[index];
    PyObject* value = call.values[index];
    const bool takes_both = parameter.accepts == Accepts::TensorOrNumber;
    return takes_both ? !is_tensor(value) : value != parameter.default_value;
  };
  for (auto [bits, type] : *types) {
    while (bits && is_unusual(std::countr_zero(bits))) bits &= bits - 1;
    if (!bits) return type;
  }
  return nullptr;
}

bool is_saved(const Node* node, Source source) {
  return std::ranges::any_of(node->contents.saved,
                             [&](const Saved& saved) { return saved.source == source; });
}

// Calls visit(source) once for each value that the derivatives which will run have yet to save.
template <class Visit>
void for_each_unsaved(Node* node, const Visit& visit) {
  int last_parameter = -1;
  for (const Edge& edge : node->contents.edges) {
    if (!edge.node || std::exchange(last_parameter, edge.parameter) == edge.parameter) continue;
    const std::optional<Derivative>& derivative = node->declaration->derivatives[edge.parameter];
    if (!derivative) continue;
    for (Source source : derivative->sources) {
      if (!source.is_gradient() && !is_saved(node, source)) visit(source);
    }
  }
}

// Makes the node of a call and saves its arguments. `target` is about to be overwritten, or null.
Ref<Node> start_node(const Call& call, Tensor* target, DType common) {
  const Declaration& declaration = call.declaration;
  Ref<Node> node = new_node(node_type_of(call));
  node->declaration = &declaration;
  node->common = common;
  for (int i = 0; i < declaration.arity; ++i) {
    // What a write replaces has an edge even without a derivative: its gradient is then zero.
    if (!declaration.derivatives[i] && !(target && i == 0)) continue;
    PyObject* value = call.values[i];
    if (call.takes_tensors(i)) {
      for (int position = 0; PyObject* item : items(value)) {
        add_edge(node, item == Py_None ? nullptr : as_tensor(item), i, position++);
      }
    } else {
      add_edge(node, is_tensor(value) ? as_tensor(value) : nullptr, i);
    }
  }
  Ref<Tensor> old_value;
  for_each_unsaved(node, [&](Source source) {
    if (source.what == Given::Result) return;
    PyObject* value = call.values[source.index];
    if (source.what == Given::Argument && value == as_object(target)) {
      if (!old_value) old_value = copy_with_history(target);
      value = as_object(old_value);
    }
    save(node, source, value);
  });
  return node;
}

}  // namespace

void set_requires_grad(Tensor* tensor, bool value) {
  if (value && !is_inexact(tensor->dtype)) {
    fail(ErrorKind::Runtime,
         "only floating point and complex tensors can require gradients, not torch.",
         name_of(tensor->dtype));
  }
  if (value && tensor->inference && !thread_state.inference) {
    fail(ErrorKind::Runtime,
         "an inference tensor cannot require a gradient outside inference mode");
  }
  if (!tensor->grad_fn && (value || !current_grad_fn(tensor))) {
    tensor->leaf_requires_grad = value;
  } else if (!value) {
    fail(ErrorKind::Runtime,
         "you can only change requires_grad flags of leaf variables; use detach()");
  }
}

void set_history(Tensor* tensor, Node* node, uint32_t output_index) {
  static Imported history_changed("history_changed");
  const Ref<Node> old(std::exchange(tensor->grad_fn, new_reference(node)));
  const uint32_t old_index = std::exchange(tensor->output_index, output_index);
  tensor->view_version = tensor->version_count();
  if (tensor->base) tensor->follows_base |= node && tensor->base->requires_grad();
  if (tensor->grad_state && tensor->grad_state->hooks) [[unlikely]] {
    call(history_changed, tensor, or_none(old.get()), integer(old_index));
  }
}

void rewrite_history(Tensor* target, Node* node, uint32_t output_index) {
  static Imported write_through_view("write_through_view");
  if (!target->base) return set_history(target, node, output_index);
  call(write_through_view, target, node);
}

Node* current_grad_fn(Tensor* tensor) {
  static Imported rebuild_view("rebuild_view");
  if (tensor->base && tensor->view_version != tensor->version_count() &&
      (tensor->follows_base || tensor->base->requires_grad())) [[unlikely]] {
    check_view_is_ordinary(tensor, "is used after it or its base was written in place");
    call(rebuild_view, tensor);
  }
  return tensor->grad_fn;
}

Ref<Node> gradient_receiver(Tensor* tensor) {
  static Imported accumulator_class("AccumulateGrad");
  if (Node* node = current_grad_fn(tensor)) return share(node);
  if (!tensor->leaf_requires_grad) return {};
  GradState& state = tensor->ensure_grad_state();
  // A count of zero means that the accumulator is on its way out.
  const auto has_one = [&] { return state.accumulator && Py_REFCNT(state.accumulator) > 0; };
  if (has_one()) return share(state.accumulator);
  Ref<Node> node =
      new_node(reinterpret_cast<PyTypeObject*>(static_cast<PyObject*>(accumulator_class)));
  if (has_one()) return share(state.accumulator);  // another thread ran during a collection
  node->variable = new_reference(tensor);
  node->sequence = INT64_MAX;  // runs as soon as its gradient is whole
  add_output(node, tensor);
  state.accumulator = node;
  return node;
}

void add_edge(Node* node, Tensor* input, int parameter, int position) {
  Ref<Node> receiver = input ? gradient_receiver(input) : Ref<Node>();
  const uint32_t output_index = receiver && input->grad_fn ? input->output_index : 0;
  node->contents.edges.push_back({receiver, output_index, position, uint8_t(parameter)});
  receiver.release();
}

void record_results(const Call& call, const Ref<>& result, DType common) {
  if (!call.declaration.differentiable || !requires_grad(call)) return;
  const auto results = results_in(result);
  const auto is_continuous = [](PyObject* tensor) { return is_inexact(as_tensor(tensor)->dtype); };
  if (std::ranges::none_of(results, is_continuous)) return;
  const Ref<Node> node = start_node(call, nullptr, common);
  finish_node(node, {reinterpret_cast<Tensor* const*>(results.data()), results.size()}, false);
}

Ref<Node> start_write(const Call& call, Tensor* target, DType common) {
  if (call.out || !requires_grad(call) || !is_inexact(target->dtype)) return {};
  return start_node(call, target, common);
}

void finish_node(Node* node, std::span<Tensor* const> results, bool written) {
  const size_t count = node->declaration->differentiates_all_results ? results.size() : 1;
  for (const Tensor* result : results.first(count)) add_output(node, result);
  for_each_unsaved(node, [&](Source source) {
    if (source.index >= results.size()) fail(ErrorKind::Runtime, "a result is missing");
    save(node, source, as_object(results[source.index]));
  });
  for (size_t i = 0; i < count; ++i) {
    if (is_inexact(results[i]->dtype))
      (written ? rewrite_history : set_history)(results[i], node, i);
  }
}

void rename_new_node(PyObject* result, const Call& call, int64_t first_new_node) {
  if (PyTuple_Check(result) && !items(result).empty()) result = items(result)[0];
  Node* node = is_tensor(result) ? as_tensor(result)->grad_fn : nullptr;
  if (!node || !node->declaration || node->sequence < first_new_node) return;
  const Ref<Node> held = share(node);  // reading the names runs Python
  PyTypeObject* type = node_type_of(call);
  if (!type) return;
  PyTypeObject* old_type = Py_TYPE(node);
  Py_SET_TYPE(node, new_reference(type));
  Py_DECREF(old_type);
}

void attach_view(Tensor* view, Tensor* source, bool one_of_several) {
  share_version(view, source);
  view->inference = source->inference;
  if (source->inference) return;
  view->base = new_reference(source->base ? source->base : source);
  view->view_version = view->version_count();
  view->follows_base = source->follows_base && thread_state.grad_enabled;
  view->view_kind = !thread_state.grad_enabled ? ViewKind::WithoutGrad
                    : one_of_several           ? ViewKind::OneOfSeveral
                                               : source->view_kind;
}

void tie_view(const Call& call, Tensor* view, bool one_of_several) {
  if (call.declaration.has(kUntied)) return;
  Tensor* source = as_tensor(call.values[0]);
  call.declaration.differentiable ? attach_view(view, source, one_of_several)
                                  : share_version(view, source);
}

void release_private_bases(PyObject* result) {
  if (Py_REFCNT(result) > 1) return;
  for (PyObject* item : PyTuple_Check(result) ? items(result) : std::span(&result, 1)) {
    if (!is_tensor(item) || Py_REFCNT(item) > 1) continue;
    Tensor* view = as_tensor(item);
    if (!view->base || Py_REFCNT(view->base) > 1) continue;
    if (view->view_kind == ViewKind::Ordinary) current_grad_fn(view);
    view->view_kind = ViewKind::Ordinary;
    view->follows_base = false;
    Py_CLEAR(view->base);
  }
}

void check_view_is_ordinary(const Tensor* view, const char* event) {
  constexpr const char* kOrigins[] = {nullptr, "that is one of several returned by one operator",
                                      "made in no_grad mode", "returned by a custom Function"};
  if (view->view_kind == ViewKind::Ordinary) return;
  fail(ErrorKind::Runtime, "a view ", kOrigins[int(view->view_kind)], " ", event,
       " with grad mode enabled, and its history cannot be rewritten; clone() the view first");
}

Ref<Tensor> copy_with_history(Tensor* tensor) {
  static Imported clone("clone");
  if (has_layer(tensor)) {
    const Override plainly(thread_state.overrides_enabled, false);
    return expect_tensor(call(clone, tensor));
  }
  Ref<Tensor> copy = copy_of(tensor);
  if (const Ref<Node> receiver =
          thread_state.grad_enabled ? gradient_receiver(tensor) : Ref<Node>()) {
    set_history(copy, receiver, tensor->grad_fn ? tensor->output_index : 0);
  }
  return copy;
}

}  // namespace rl
