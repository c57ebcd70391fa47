// Calls of primitives and views: run or replay the body, then record one node for the whole.
#include "autograd/history.h"
#include "dispatch/op.h"
#include "dispatch/recording.h"
#include "dispatch/writes.h"

namespace rl {
namespace {

// A body's results may be views of its temporaries; callers get tensors with no such ties.
// A primitive's result is never its argument's memory, even if the body had nothing to do.
Ref<> cut_loose(const Call& call, PyObject* result) {
  if (call.declaration.has(kWrites)) return none();
  const auto loosen = [&](PyObject* item) {
    const Tensor* tensor = expect_tensor(item);
    bool is_shared = false;
    call.for_each_tensor(
        [&](Tensor* input, int) { is_shared |= input->storage == tensor->storage; });
    const bool may_share =
        call.declaration.kind == Kind::View || call.declaration.has(kMayReturnInput);
    Ref<Tensor> loose = is_shared && !may_share ? copy_of(tensor) : alias_of(tensor);
    loose->inference = thread_state.inference;  // as a replay has it
    return loose;
  };
  if (!PyTuple_Check(result)) return loosen(result);
  return make_tuple(items(result).size(), [&](size_t i) { return loosen(items(result)[i]); });
}

// The body sees aliases of its arguments, which have no history and are of no subclass.
[[gnu::noinline]] Ref<> run_body(const Call& call, const RecordingKey* key) {
  const Override<PyObject*> as_they_are(thread_state.casts, nullptr);
  std::optional<Recorder> recorder;
  if (key) recorder.emplace(*key);
  Call inner(call.op, false);
  std::ranges::copy(call.arguments(), inner.values);
  inner.change_tensors(0, [&](Tensor* argument) {
    Ref<Tensor> alias = alias_of(argument);
    if (recorder) alias->origin = recorder->note_argument(argument);
    return alias;
  });
  if (!recorder) return cut_loose(inner, call_body(inner));

  const Override recording(thread_state.recorder, &*recorder);
  Ref<> result = cut_loose(inner, call_body(inner));
  if (thread_state.recorder) {
    if (auto finished = recorder->finish(result)) RecordingCache::insert(*key, std::move(finished));
  }
  return result;
}

Ref<> run_or_replay(const Call& call) {
  if (const Plan plan = call.declaration.plan) {
    if (Ref<> result = plan(call)) return result;
  }
  RecordingKey key;
  if (!shortcuts_enabled || !key.build(&call.declaration, call.arguments()))
    return run_body(call, nullptr);
  uint32_t& misses = call.declaration.misses;
  if (Ref<> result = RecordingCache::replay(key)) return misses = 0, std::move(result);
  // Inside another recording, the body's launches simply become part of that one.
  const bool records = !thread_state.recorder && RecordingCache::is_worth_recording(key, misses);
  return run_body(call, records ? &key : nullptr);
}

bool has_lazy_bits(const Tensor* tensor) { return tensor->conj || tensor->neg; }

// Kernels read plain values, and some reach all of an argument through a view of a part.
Ref<> run_on_plain_values(const Call& call) {
  bool any_lazy = false;
  call.for_each_tensor([&](Tensor* tensor, int) {
    any_lazy |= has_lazy_bits(tensor);
    check_still_in_bounds(tensor);
  });
  if (!any_lazy || call.declaration.has(kLazyBits)) return run_or_replay(call);
  Call plain(call.op, false);
  std::ranges::copy(call.arguments(), plain.values);
  plain.change_tensors(
      0, [](Tensor* tensor) { return has_lazy_bits(tensor) ? copy_of(tensor) : Ref<Tensor>(); });
  Ref<> result = run_or_replay(plain);
  if (call.declaration.has(kWrites) && plain.values[0] != call.values[0]) {
    copy_elements(as_tensor(call.values[0]), as_tensor(plain.values[0]));
  }
  return result;
}

Ref<> call_writer(Call& call) {
  Tensor* target = as_tensor(call.values[0]);
  check_write_allowed(target, requires_grad(call) && is_inexact(target->dtype));
  make_writable(target, call.declaration.has(kExpandedOk));
  protect_inputs(call, target, 1, false);
  write_to({&target, 1}, start_write(call, target).get(), [&] { run_on_plain_values(call); });
  return share(target);
}

}  // namespace

Ref<> call_primitive(Call& call) {
  if (call.declaration.has(kWrites)) return call_writer(call);
  Ref<> result = run_on_plain_values(call);
  if (call.declaration.has(kMayReturnInput) &&
      as_tensor(result)->storage == as_tensor(call.values[0])->storage) {
    return share(call.values[0]);
  }
  record_results(call, result);
  return result;
}

Ref<> call_view(Call& call) {
  Ref<> result = run_or_replay(call);
  for (PyObject* item : results_in(result)) {
    if (as_tensor(item)->storage != as_tensor(call.values[0])->storage) continue;  // a copy
    tie_view(call, as_tensor(item), PyTuple_Check(result));
  }
  record_results(call, result);
  return result;
}

}  // namespace rl
