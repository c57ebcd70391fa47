// Hands a call to a layer, and records in the graph what the layer computed.
#include "dispatch/layers.h"

#include "autograd/history.h"
#include "dispatch/overrides.h"
#include "dispatch/wrappers.h"
#include "dispatch/writes.h"
#include "tensor/constants.h"

namespace rl {
namespace {

PyObject* below(PyObject* stack) {
  PyObject* rest = items(stack)[1];
  return PyTuple_CheckExact(rest) && items(rest).size() == 2 ? rest : nullptr;
}

bool is_on_stack(PyObject* layer) {
  for (PyObject* stack = thread_state.layers; stack; stack = below(stack)) {
    if (items(stack)[0] == layer) return true;
  }
  return false;
}

// The layer of the first wrapper among the arguments whose layer is not on the stack, or null.
Ref<> owner_of_argument(const Call& call) {
  PyObject* owner = nullptr;
  const auto has_owner = [&](PyObject* value) {
    return (owner = layer_of(value)) && !is_on_stack(owner);
  };
  const bool is_found = any_within(call.arguments(), has_owner) ||
                        (call.out && any_within({&call.out, 1}, has_owner));
  return share(is_found ? owner : nullptr);
}

bool owns_an_argument(PyObject* layer, const Call& call) {
  const auto is_own = [&](PyObject* value) { return layer_of(value) == layer; };
  return any_within(call.arguments(), is_own) || (call.out && any_within({&call.out, 1}, is_own));
}

// Takes `layer` off the stack for a scope, if it is the top.
class Popped {
 public:
  explicit Popped(PyObject* layer) : stack_(share(thread_state.layers)) {
    if (stack_ && items(stack_)[0] == layer) replace(thread_state.layers, below(stack_));
  }
  ~Popped() { replace(thread_state.layers, stack_.get()); }

 private:
  Ref<> stack_;
};

// What `out` means is for the operator that a front chooses to say, so the layer meets that one.
bool passes_out_on(const Call& call) { return call.out && call.declaration.kind == Kind::Front; }

// Null if the layer declines.
Ref<> ask(PyObject* layer, const Call& call) {
  static Imported in_form("in_form");
  static PyObject* const name = PyUnicode_InternFromString("call");
  const int arity = call.declaration.arity;
  const Ref<> arguments = make_tuple(arity + (call.out != nullptr), [&](int i) {
    return share(i < arity ? call.values[i] : call.out);
  });
  const Ref<> op =
      call.in_place == bool(call.op->form & kAsInPlace)
          ? share(as_object(call.op))
          : rl::call(in_form, call.op, integer(call.in_place ? kAsInPlace : kAsFunction));
  const Popped popped(layer);
  // Autocast has had its say on a leaf, and has none on the operators that stand for it.
  const Override<PyObject*> as_they_are(
      thread_state.casts, call.declaration.calls_operators() ? thread_state.casts : nullptr);
  Ref<> result = own(into_python(
      [&] { return PyObject_CallMethodObjArgs(layer, name, op.get(), arguments.get(), nullptr); }));
  return result == Py_NotImplemented ? Ref<>() : std::move(result);
}

Ref<> pass_on(PyObject* layer, Call& call) {
  if (!is_on_stack(layer)) {
    fail(ErrorKind::NotImplemented, "not implemented for a wrapper of ", Py_TYPE(layer)->tp_name);
  }
  const Popped popped(layer);
  return route(call);
}

Ref<> write_under(PyObject* layer, Call& call, DType common) {
  const size_t count = call.declaration.kind == Kind::Pointwise ? call.declaration.outputs : 1;
  Tensor* targets[kMaxOutputs];
  uint32_t versions[kMaxOutputs];
  for (size_t k = 0; k < count; ++k) {
    check_write_allowed(targets[k] = expect_tensor(call.values[k]), requires_grad(call));
    versions[k] = targets[k]->version_count();
  }
  const Ref<Node> node = start_write(call, targets[0], common);
  const Ref<Tensor> root = share(targets[0]->base ? targets[0]->base : targets[0]);
  const Ref<Node> history = share(root->grad_fn);
  if (!ask(layer, call)) return pass_on(layer, call);
  // A layer that passed the call on has had some of this done already.
  for (size_t k = 0; k < count; ++k) {
    if (targets[k]->version_count() == versions[k]) finish_write(targets[k]);
  }
  if (node && root->grad_fn == history) finish_node(node, {targets, count}, true);
  if (count == 1) return share(targets[0]);
  return make_tuple(count, [&](size_t k) { return share(targets[k]); });
}

// What a layer returns may be an argument, or be kept elsewhere, so history goes on a twin.
Ref<Tensor> twin_of(Tensor* tensor, bool is_untied) {
  Ref<Tensor> twin = alias_of(tensor, tensor->offset, tensor->geometry(), Py_TYPE(tensor));
  twin->dict = new_reference(tensor->dict);
  if (!tensor->base && !is_untied) share_version(twin, tensor);
  return twin;
}

Ref<> compute_under(PyObject* layer, Call& call, DType common) {
  const Declaration& declaration = call.declaration;
  Ref<> answer = ask(layer, call);
  if (!answer) return pass_on(layer, call);
  const auto given = results_in(answer);
  if (!std::ranges::all_of(given, is_tensor)) {
    fail(ErrorKind::Type, Py_TYPE(layer)->tp_name, " must return a Tensor or a tuple of them, not ",
         Py_TYPE(answer.get())->tp_name);
  }
  if (given.empty() || (declaration.has(kMayReturnInput) && answer == call.values[0]))
    return answer;
  // A result with a history of its own comes from a call that was passed on, and so was recorded.
  const bool is_view = declaration.kind == Kind::View;
  const bool is_recorded =
      as_tensor(given[0])->grad_fn && !std::ranges::count(call.arguments(), given[0]);
  if (is_recorded || !(is_view || requires_grad(call))) return answer;
  const bool is_untied = declaration.has(kUntied);
  const auto twin = [&](size_t i) { return twin_of(as_tensor(given[i]), is_untied); };
  Ref<> result = PyTuple_Check(answer) ? make_tuple(given.size(), twin) : Ref<>(twin(0));
  for (PyObject* item : results_in(result)) {
    if (is_view && memory_of(as_tensor(item)) == memory_of(as_tensor(call.values[0]))) {
      tie_view(call, as_tensor(item), PyTuple_Check(result));
    }
  }
  record_results(call, result, common);
  return result;
}

// Other tensors enter a layer's own graph as wrappers with no history. What is written stays as it
// is, for the layer to refuse.
void make_constants(PyObject* layer, Call& call, bool writes) {
  call.change_tensors(writes, [&](Tensor* tensor) {
    if (!tensor->requires_grad() || layer_of(as_object(tensor)) == layer) return Ref<Tensor>();
    return new_wrapper(layer, as_object(tensor), tensor);
  });
}

}  // namespace

Ref<> expand(Call& call) {
  if (!call.declaration.calls_operators()) fail(ErrorKind::Type, "a primitive cannot be expanded");
  const Ref<> owner = owner_of_argument(call);
  const bool passes_form_on = call.declaration.kind == Kind::Front && (call.out || call.in_place);
  if (!owner || passes_form_on) return perform(call);
  if (call.out || call.in_place) return compute_and_write(call, expand);
  const bool is_leaf = call.declaration.has(kOpaque);
  if (!is_leaf && manner_of(owner) & kLeavesOnly) return perform(call);
  if (Ref<> result = ask(owner, call)) return result;
  return is_leaf ? pass_on(owner, call) : perform(call);
}

Ref<> route_through_layers(Call& call) {
  const Declaration& declaration = call.declaration;
  if (declaration.has(kQuery) && !(thread_state.queries_offered && thread_state.layers)) {
    return perform(call);
  }
  if (!declaration.calls_operators()) call.change_tensors(0, outlived);
  if (!thread_state.layers && declaration.calls_operators()) return expand(call);
  const Ref<> layer =
      thread_state.layers ? share(items(thread_state.layers)[0]) : owner_of_argument(call);
  if (!layer) return perform(call);

  const uint8_t manner = manner_of(layer);
  const bool is_leaf = !declaration.calls_operators() || declaration.has(kOpaque);
  if (manner & kLeavesOnly && !is_leaf) return perform(call);
  const bool is_foreign = manner & (kOwnOnly | kOwnHistory) && !owns_an_argument(layer, call);
  if (is_foreign && manner & kOwnOnly && !declaration.has(kRandom)) return pass_on(layer, call);

  const bool is_pointwise = declaration.kind == Kind::Pointwise;
  const bool writes = declaration.has(kWrites) || (is_pointwise && call.in_place);
  if (!(manner & kWatches)) {
    if (passes_out_on(call)) return perform(call);
    if (call.out || (call.in_place && !writes && declaration.kind != Kind::Front)) {
      return compute_and_write(call, route);
    }
    if (!declaration.calls_operators() && !is_foreign && !(manner & kNoHistory)) {
      if (manner & kOwnHistory) make_constants(layer, call, writes);
      const DType common = is_pointwise ? pointwise_dtype(call) : DType{};
      return (writes ? write_under : compute_under)(layer, call, common);
    }
  }
  if (Ref<> result = ask(layer, call)) return result;
  return is_leaf ? pass_on(layer, call) : expand(call);
}

Ref<> plan(Call& call) {
  call.change_tensors(0, without_data);
  const Override<PyObject*> unseen(thread_state.layers, nullptr);
  return perform(call);
}

}  // namespace rl
