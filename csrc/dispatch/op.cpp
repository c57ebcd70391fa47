// The path of every call: bind, __torch_function__, autocast, layers, run, and explain a failure.
#include "dispatch/op.h"

#include <cstddef>

#include "autograd/history.h"
#include "dispatch/deferral.h"
#include "dispatch/layers.h"
#include "dispatch/overrides.h"
#include "dispatch/recording.h"
#include "dispatch/wrappers.h"
#include "dispatch/writes.h"
#include "tensor/constants.h"
#include "tensor/entries.h"

namespace rl {
namespace {

// Methods bind to a tensor. Functions, like builtins, do not bind when kept on a class.
PyTypeObject *function_type, *method_type;

// A front's body returns the operator that does the work, and its arguments.
Ref<> run_front(const Call& call) {
  Ref<> choice = call_body(call);
  if (!PyTuple_Check(choice) || items(choice).empty() ||
      Py_TYPE(items(choice)[0]) != function_type) {
    fail(ErrorKind::Type, "a front must return an operator and its arguments");
  }
  return choice;
}

Ref<> choose(const Call& call) {
  RecordingKey key;
  if (!shortcuts_enabled || has_layer(call.arguments()) ||
      !key.build(&call.declaration, call.arguments())) {
    return run_front(call);
  }
  uint32_t& misses = call.declaration.misses;
  if (Ref<> choice = RecordingCache::replay(key)) return misses = 0, std::move(choice);
  if (thread_state.recorder || !RecordingCache::is_worth_recording(key, misses))
    return run_front(call);
  Recorder recorder(key);
  const Override recording(thread_state.recorder, &recorder);
  Ref<> choice = run_front(call);
  if (!thread_state.recorder) return choice;
  if (auto finished = recorder.finish_choice(choice, key)) {
    RecordingCache::insert(key, std::move(finished));
  }
  return choice;
}

Ref<> call_front(Call& call) {
  const Ref<> choice = choose(call);
  Op* op = reinterpret_cast<Op*>(items(choice)[0]);
  Call chosen(op, call.in_place || op->form & kAsInPlace);
  bind_in_order(chosen, items(choice).subspan(1));
  chosen.out = call.out;
  const int64_t first_new_node = next_sequence_number();
  Ref<> result = invoke(chosen);
  rename_new_node(result, call, first_new_node);
  return result;
}

Ref<> call_composite(Call& call) {
  const int64_t first_new_node = next_sequence_number();
  Ref<> result = call_body(call);
  release_private_bases(result);
  rename_new_node(result, call, first_new_node);
  return result;
}

// A plain function's two arguments are the tuple and the dict that its body is called with.
Ref<> call_plain_body(const Call& call) {
  if (!PyTuple_Check(call.values[0]) || !PyDict_Check(call.values[1])) {
    fail(ErrorKind::Type, "the arguments of a plain function are a tuple and a dict");
  }
  return call_with_tuple(call.declaration.body, call.values[0], call.values[1]);
}

Ref<> compute(Call& call) {
  switch (call.declaration.kind) {
    case Kind::Pointwise:
      return call_pointwise(call);
    case Kind::Front:
      return call_front(call);
    case Kind::Plain:
      return call_plain_body(call);
    case Kind::Primitive:
      return call_primitive(call);
    case Kind::View:
      return call_view(call);
    default:
      return call_composite(call);
  }
}

[[gnu::noinline]] Ref<> compute_fused(Call& call) {
  bool is_large = false;
  call.for_each_tensor([&](Tensor* tensor, int) {
    is_large |= tensor->numel >= 4 * fewest_deferred && tensor->device() == Device::Cpu;
  });
  if (!is_large || thread_state.recorder) return compute(call);
  Deferring deferring(Deferral::ForwardOnly);
  return deferring.finish(compute(call));
}

// An in-place form that the body does not have: compute aside, then copy in.
Ref<> compute_in_place(Call& call, Ref<> (*compute)(Call&)) {
  static Imported stand_in("stand_in");
  static Imported write_back("write_back");
  PyObject* target = as_object(expect_tensor(call.values[0]));
  const bool is_view = call.declaration.kind == Kind::View;
  check_write_allowed(as_tensor(target), requires_grad(call));
  if (requires_grad(call) ||
      as_tensor(target)->storage->is_wrapper)  // whose payload may require it
    call.values[0] = call.hold(rl::call(stand_in, target, boolean(is_view)));
  call.in_place = false;
  rl::call(write_back, target, compute(call), boolean(is_view));
  return share(target);
}

Ref<> compute_into_out(Call& call, Ref<> (*compute)(Call&)) {
  static Imported write_out("write_out");
  const Declaration& declaration = call.declaration;
  check_out(call);
  PyObject* const given = std::exchange(call.out, nullptr);
  const std::span<PyObject* const> outs =
      PyTuple_Check(given) ? items(given) : std::span(&given, 1);
  if (declaration.dtype_index >= 0 && call.values[declaration.dtype_index] == Py_None &&
      !declaration.has(kSameOut)) {
    call.values[declaration.dtype_index] = dtype_object(as_tensor(outs[0])->dtype);
  }
  const Ref<> result = compute(call);
  if (declaration.has(kDisjoint)) {
    const auto check_apart = [&](const Tensor* out) {
      call.for_each_tensor([&](Tensor* input, int) { check_overlap(out, input, true); });
    };
    for (PyObject* out : outs) {
      make_writable(as_tensor(out), false);
      check_apart(as_tensor(out));
    }
    const Tensor* out = as_tensor(outs[0]);
    if (is_tensor(result) && !same_dims(out->shape(), as_tensor(result)->shape())) {
      check_apart(alias_of(out, out->offset, as_tensor(result)->geometry()));  // once resized
    }
  }
  const bool same_dtype = declaration.has(kSameOut) ||
                          (declaration.dtype_index >= 0 && declaration.kind != Kind::Composite);
  return rl::call(write_out, given, result,
                  integer(declaration.traits | (same_dtype ? uint32_t(kSameOut) : 0)));
}

// An operator whose arguments autocast has cast then runs as it would without it.
[[gnu::noinline]] Ref<> invoke_with_casts(Call& call) {
  const Ref<> cast = share(PyDict_GetItem(thread_state.casts, call.declaration.key));
  if (!cast || call.in_place || call.out) return invoke(call);
  const Override<PyObject*> as_they_are(thread_state.casts, nullptr);
  const Ref<> given =
      make_tuple(call.declaration.arity, [&](size_t i) { return share(call.values[i]); });
  call.change_tensors(
      0, [&](Tensor* tensor) { return share(expect_tensor(rl::call(cast, tensor, given).get())); });
  return invoke(call);
}

// Python gets a failed call: it may retry an old spelling, or return NotImplemented from an
// operator symbol. Otherwise it raises the error under the operator's name.
[[gnu::cold]] Ref<> recover(Op* op, PyObject* const* args, Py_ssize_t count, PyObject* keywords,
                            bool was_bound) {
  static Imported recover_call("recover");
  if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_RecursionError)) {
    throw PythonError{};
  }
  if (was_bound) abandon_recording();  // a replay would run the kernel that raised, unguarded
  const Ref<> error = take_exception();
  const auto [positional, named] = pack_arguments(args, count, keywords);
  Ref<> result = call(recover_call, op, positional, named, error, boolean(was_bound));
  if (result == error) raise_again(error);
  return result;
}

PyObject* vectorcall(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords) {
  Op* op = reinterpret_cast<Op*>(self);
  const Py_ssize_t count = PyVectorcall_NARGS(flags);
  bool is_bound = false, is_overridden = false;
  try {
    Call call(op, op->form & kAsInPlace);
    const bool has_mode = has_function_mode();
    if (!has_mode) [[likely]]
      bind(call, args, count, keywords);
    is_bound = true;
    if (call.has_subclass || has_mode) [[unlikely]] {
      is_overridden = true;
      return call_override(self, args, count, keywords).release();
    }
    PyObject*& operation = thread_state.operation;
    const Override outermost(operation, operation ? operation : call.declaration.name);
    return (thread_state.casts ? invoke_with_casts(call) : invoke(call)).release();
  } catch (...) {
    set_python_error();
  }
  return is_overridden ? nullptr
                       : guarded([&] { return recover(op, args, count, keywords, is_bound); });
}

// The same path for a plain function, whose arguments Python binds.
PyObject* vectorcall_plain(PyObject* self, PyObject* const* args, size_t flags,
                           PyObject* keywords) {
  Op* op = reinterpret_cast<Op*>(self);
  const Py_ssize_t count = PyVectorcall_NARGS(flags);
  return guarded([&] {
    const size_t total = count + (keywords ? items(keywords).size() : 0);
    if (has_function_mode() || any_within({args, total}, has_override, 1)) [[unlikely]] {
      return call_override(self, args, count, keywords);
    }
    Call call(op, false);
    const auto run = [&] {
      if (!interception_used || (call.declaration.has(kQuery) && !thread_state.queries_offered)) {
        return call_with(call.declaration.body, args, count, keywords);
      }
      const auto [positional, named] = pack_arguments(args, count, keywords);
      call.values[0] = positional;
      call.values[1] = named;
      return route(call);
    };
    if (call.declaration.has(kOwnErrors)) return run();
    try {
      Ref<> result = run();
      release_private_bases(result);
      return result;
    } catch (...) {
      set_python_error();
    }
    return recover(op, args, count, keywords, true);
  });
}

// Goes on with a call that a layer was given. A value past the body's parameters is `out`.
template <class Stage>
Ref<> resume(Op* op, PyObject* arguments, const Stage& stage) {
  Call call(op, op->form & kAsInPlace);
  const Ref<> held = own(PySequence_Tuple(arguments));
  const size_t arity = call.declaration.arity, count = items(held).size();
  if (count != arity && count != arity + 1) {
    fail(ErrorKind::Type, text_of(op->name), "(): expected ", arity, " arguments, not ", count);
  }
  bind_in_order(call, items(held).first(arity));
  if (count > arity) call.out = items(held)[arity];
  const Override<PyObject*> as_they_are(
      thread_state.casts, call.declaration.calls_operators() ? thread_state.casts : nullptr);
  return stage(call);
}

// No body takes `layout`, and so it is for Python where the result or its model is sparse.
[[gnu::noinline]] Ref<> route_with_layout(Call& call, PyObject* layout) {
  static Imported strided("strided");
  static Imported make_in_layout("make_in_layout");
  const bool has_wrapper = layer_of(call.values[0]) || (call.out && layer_of(call.out));
  if ((layout == strided || layout == Py_None) && !has_wrapper) return route(call);
  const Ref<> arguments =
      make_tuple(call.declaration.arity, [&](size_t i) { return share(call.values[i]); });
  if (call.out) check_out(call);
  return rl::call(make_in_layout, call.op, arguments, layout, or_none(call.out));
}

PyObject* bind_to_tensor(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : new_reference(self);
}

}  // namespace

Ref<> call_body(const Call& call) {
  const Declaration& declaration = call.declaration;
  return call_with(declaration.body, call.values, declaration.positional,
                   declaration.keyword_names);
}

Ref<> compute_and_write(Call& call, Ref<> (*compute)(Call&)) {
  return call.out ? compute_into_out(call, compute) : compute_in_place(call, compute);
}

Ref<> perform(Call& call) {
  const Declaration& declaration = call.declaration;
  const bool has_all_forms = declaration.kind == Kind::Pointwise || declaration.kind == Kind::Front;
  const bool lacks_form = call.out || (call.in_place && !declaration.has(kWrites));
  if (lacks_form && !has_all_forms) return compute_and_write(call, compute);
  return declaration.has(kFuses) ? compute_fused(call) : compute(call);
}

Ref<> route(Call& call) {
  if (interception_used) [[unlikely]]
    return route_through_layers(call);
  return perform(call);
}

Ref<> invoke(Call& call) {
  const Declaration& declaration = call.declaration;
  const int index = declaration.requires_grad_index;
  const bool may_be_sparse = index >= 0 && (call.values[index - 1] != Py_None || call.out);
  Ref<> result = may_be_sparse ? route_with_layout(call, call.values[index - 1]) : route(call);
  if (declaration.result_class && PyTuple_CheckExact(result)) {
    const auto fields = items(result);
    result = make_tuple(
        fields.size(), [&](size_t i) { return share(fields[i]); }, declaration.result_class);
  }
  if (index >= 0) {
    static Imported pinned("pinned");
    if (call.values[index + 1] == Py_True) result = rl::call(pinned, result);
    if (call.values[index] == Py_True) set_requires_grad(expect_tensor(result.get()), true);
  }
  return result;
}

Ref<> make_op(Arguments args) {
  const auto form = uint8_t(to_int64(args[2]));
  PyTypeObject* type = form & kAsMethod ? method_type : function_type;
  Ref<> object = own(type->tp_alloc(type, 0));
  Op* op = reinterpret_cast<Op*>(object.get());
  static PyObject* const kind = PyUnicode_InternFromString("kind");
  const bool is_plain = Kind(to_int64(own(PyObject_GetAttr(args[0], kind)).get())) == Kind::Plain;
  op->vectorcall = is_plain ? vectorcall_plain : vectorcall;
  op->source = new_reference(args[0]);
  op->name = new_reference(args[1]);
  op->form = form;
  Py_INCREF(op);  // graphs and recordings point into its declaration, so it lives for good
  return object;
}

void add_op_types(PyObject* module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Op, vectorcall), READONLY, nullptr},
      {"__name__", T_OBJECT, offsetof(Op, name), READONLY, nullptr},
      {"declaration", T_OBJECT, offsetof(Op, source), READONLY, nullptr},
      {"form", T_UBYTE, offsetof(Op, form), READONLY, nullptr},
      {}};
  static PyMethodDef methods[] = {
      method_entry<Op>("run", "",
                       [](Op* op, Arguments args) { return resume(op, args[0], route); }),
      method_entry<Op>("expand", "",
                       [](Op* op, Arguments args) { return resume(op, args[0], expand); }),
      method_entry<Op>("plan", "",
                       [](Op* op, Arguments args) { return resume(op, args[0], plan); }),
      method_entry<Op>("common_dtype", "",
                       [](Op* op, Arguments args) {
                         return resume(op, args[0], [](Call& call) {
                           if (call.declaration.kind != Kind::Pointwise) return none();
                           return share(dtype_object(pointwise_dtype(call)));
                         });
                       }),
      method_entry<Op>("derive", "",
                       [](Op* op, Arguments args) {
                         return resume(op, args[0], [&](Call& call) {
                           return derive(call, args[1], to_int64(args[2]), args[3]);
                         });
                       }),
      {}};
  constexpr unsigned kFlags =
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  // Only methods have the first.
  PyType_Slot slots[] = {slot(Py_tp_descr_get, bind_to_tensor),
                         slot(Py_tp_call, PyVectorcall_Call),
                         slot(Py_tp_members, members),
                         slot(Py_tp_methods, methods),
                         {}};
  function_type = add_type(module, "Op", {"rushlight.Op", sizeof(Op), 0, kFlags, slots + 1});
  method_type =
      add_type(module, "Method",
               {"rushlight.Method", sizeof(Op), 0, kFlags | Py_TPFLAGS_METHOD_DESCRIPTOR, slots});
}

}  // namespace rl
