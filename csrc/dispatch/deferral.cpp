// The queue of deferred launches. There is one for all threads, and the GIL guards it.
//
// A deferred launch writes only to a storage that holds nothing yet, or that the queue itself is to
// write. So the queue's work can be done in any order, and twice.
#include "dispatch/deferral.h"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "tensor/numbers.h"

namespace rl {
namespace {

constexpr int64_t kSlightBytes = 1 << 15;
constexpr int kMostSteps = 512;

struct Queue {
  Graph graph;
  std::mutex* running_lock = new std::mutex;
  Graph* running = nullptr;
};
Queue& queue = *new Queue;  // it may hold Python's objects to the end

Value* value_of(const Storage* storage) {
  return storage->queued_value ? &queue.graph[storage->queued_value - 1] : nullptr;
}

Value& add_value(Storage* storage) {
  Value* old = value_of(storage);
  Value& value = queue.graph.emplace_back(storage->nbytes, storage->device,
                                          old ? std::move(old->storage) : share(storage));
  storage->queued_value = int(queue.graph.size());
  return value;
}

// Code that the queue cannot see may read or write it at any time.
bool is_shared(const Storage* storage) {
  return storage->borrowed || !storage->resizable || storage->pins > 0 || storage->is_exposed;
}

std::optional<Step::Kind> kind_of(NamedKernel kernel, const Context& context) {
  static const char *copy = intern("copy"), *fill = intern("fill"), *softmax = intern("softmax");
  if (kernel.name == copy || kernel.name == fill) return Step::Kind::Copy;
  if (kernel.name == softmax) return Step::Kind::Rows;
  if (kernel.on_cpu == reduce_kernel) return Step::Kind::Reduce;
  const bool has_one_result =
      kernel.on_cpu == pointwise_kernel && read<PointwisePlan>(context.bytes).outputs == 1;
  return has_one_result ? std::optional(Step::Kind::Pointwise) : std::nullopt;
}

int64_t bytes_spanned(const Array& array) {
  const Reach reach = reach_of({array.sizes, array.strides, array.ndim});
  return (reach.high - reach.low + 1) * itemsize(array.dtype);
}

// Merges the dims. False if they are too many, or the result's elements are not apart and in order.
bool lay_out(Step& step, const Operands& operands) {
  const int count = operands.count, turn = step.kind == Step::Kind::Reduce;
  const Array& result = operands.arrays[0];
  const bool has_rows = step.kind == Step::Kind::Rows;
  if (has_rows && (result.ndim == 0 || result.size(-1) < 2)) return false;
  Array arrays[kMaxOperands];  // the first gives the shape
  for (int k = 0; k < count; ++k) arrays[k] = operands.arrays[(k + turn) % count];
  const StridedLoop loop({arrays, size_t(count)}, StridedLoop::kMemoryOrder,
                         has_rows ? ~(uint64_t(1) << (result.ndim - 1)) : ~uint64_t(0));
  step.ndim = has_rows + (loop.numel > 1 ? loop.ndim : 0);
  if (step.ndim >= kMostAxes || (!turn && loop.may_revisit())) return false;
  step.sizes.fill(1);
  step.operands.resize(count);
  if (has_rows) step.sizes[0] = result.size(-1);
  for (int k = 0; k < count; ++k) {
    const Array& array = operands.arrays[k];
    Step::Operand& operand = step.operands[k];
    operand.dtype = array.dtype;
    operand.access.offset = operands.addresses[k].byte_offset / itemsize(array.dtype);
    if (has_rows) operand.access.strides[0] = array.stride(-1);
    for (int dim = has_rows; dim < step.ndim; ++dim) {
      step.sizes[dim] = loop.sizes[dim - has_rows];
      operand.access.strides[dim] =
          loop.strides[dim - has_rows][(k + count - turn) % count] / itemsize(array.dtype);
    }
  }
  const auto strides = std::span(step.result().access.strides).first(step.ndim);
  return std::ranges::all_of(strides, [&](int64_t stride) { return stride > -turn; });
}

// Takes a copy of a small input whose memory is shared.
Value* snapshot(const Array& array, Access& access) {
  const int64_t low = reach_of({array.sizes, array.strides, array.ndim}).low;
  const Ref<Storage> copy = new_storage(bytes_spanned(array), Device::Cpu);
  std::memcpy(copy->data, array.data + low * itemsize(array.dtype), copy->nbytes);
  access.offset = -low;
  ++copy->queues;
  return &add_value(copy);
}

Value* value_to_read(Storage* storage) {
  if (Value* known = value_of(storage)) return known;
  if (storage->fate == Fate::Blank) give_bytes(storage);
  ++storage->queues;
  return &add_value(storage);
}

void note(const char* what, const char* cause) {
  if (!fusion_report) return;
  check(PyList_Append(fusion_report,
                      pack_tuple(own(PyUnicode_FromString(what)), own(PyUnicode_FromString(cause)),
                                 or_none(thread_state.operation))));
}

// A live value that was not computed keeps no bytes, so that any use of it raises.
void close(Graph& graph) {
  for (Value& value : graph) {
    Storage* storage = value.storage;
    if (!storage) continue;
    if (value.steps.empty()) {
      --storage->queues;
    } else if (storage->fate = value.is_done ? Fate::Ready : Fate::Lost; !value.is_done) {
      storage->nbytes = 0, storage->shrunk = true;
    }
  }
}

// The thread that was running the queue is not in the child.
void after_fork() {
  queue.running_lock = new std::mutex;
  if (queue.running && !thread_state.runs_queue) close(*std::exchange(queue.running, nullptr));
}

// Whether inputs that only the queue keeps take more memory than its results have so far spared.
bool holds_too_much() {
  int64_t excess = 0;
  for (const Value& value : queue.graph) {
    const bool is_dead = !value.storage || Py_REFCNT(value.storage.get()) == 1;
    excess += value.steps.empty() ? is_dead * value.nbytes : !is_dead * -value.nbytes;
  }
  return excess > kSlightBytes;
}

}  // namespace

int64_t Step::results() const {
  int64_t count = 1;
  for (int dim = 0; dim < ndim; ++dim) count *= reduces(dim) ? 1 : sizes[dim];
  return count;
}

bool defer(NamedKernel kernel, const Operands& operands, std::span<const Scalar> scalars,
           const Context& context, int64_t largest) {
  Storage* const target = operands.addresses[0].storage;
  if (!target || queued_steps >= kMostSteps) return false;
  bool is_worthwhile = largest >= fewest_deferred, reads_target = false;
  for (int k = 0; k < operands.count && !is_worthwhile; ++k) {
    const Storage* storage = operands.addresses[k].storage;
    is_worthwhile = storage && storage->fate == Fate::Promised;
  }
  const std::optional<Step::Kind> kind = is_worthwhile ? kind_of(kernel, context) : std::nullopt;
  if (!kind || (kind == Step::Kind::Rows && target->device != Device::Cpu)) return false;
  Value* const old = value_of(target);
  const auto refuse = [](const char* cause) { return note("at once", cause), false; };
  if (target->fate != Fate::Blank && !(old && !old->steps.empty()))
    return refuse("it writes to a tensor that exists");
  for (int k = 0; k < operands.count; ++k) {
    const Array& array = operands.arrays[k];
    const Storage* storage = operands.addresses[k].storage;
    reads_target |= k > 0 && storage == target;
    if (array.conj || array.neg || array.numel() == 0 || (storage && storage->shrunk) ||
        (kind == Step::Kind::Reduce && is_complex(array.dtype))) {
      return false;
    }
    const bool is_number = kind == Step::Kind::Pointwise && k > 0 && array.ndim == 0 && storage &&
                           storage->device == Device::Cpu;
    if (storage && storage->device != target->device && !is_number) return false;
    if (storage && is_shared(storage) &&
        (k == 0 || storage->device != Device::Cpu || storage->fate != Fate::Ready ||
         bytes_spanned(array) > largest / 2 + kMaxItemsize)) {
      return refuse("its memory is shared");
    }
  }
  Step step{*kind, kernel, context, thread_state.operation,
            0,     {},     {},      {scalars.begin(), scalars.end()}};
  if (!lay_out(step, operands)) return refuse("its strides do not suit");
  const bool is_whole = step.results() * itemsize(step.result().dtype) == target->nbytes;
  if ((reads_target && !(old && is_whole)) || (old && old->was_read && !is_whole)) {
    return refuse("it changes a part of a tensor");
  }

  int64_t elements_read = 0;
  for (int k = 1; k < operands.count; ++k) {
    const Array& array = operands.arrays[k];
    Step::Operand& operand = step.operands[k];
    Storage* storage = operands.addresses[k].storage;
    if (!storage) {
      std::memcpy(operand.constant.bytes, array.data, itemsize(array.dtype));
      continue;
    }
    Value* value = operand.value =
        is_shared(storage) ? snapshot(array, operand.access) : value_to_read(storage);
    value->was_read = true;
    const int64_t spanned = std::min(bytes_spanned(array) / itemsize(array.dtype), array.numel());
    elements_read = std::max(elements_read, value->steps.empty() ? spanned : value->elements_read);
  }
  if (step.kind == Step::Kind::Copy && operands.count == 1) {  // a fill is a copy of a constant
    const DType dtype = step.result().dtype;
    scalars[0].store(step.operands.emplace_back(nullptr, dtype).constant.bytes, dtype);
  }
  Value& value = old && !is_whole ? *old : add_value(target);
  const bool is_piece = step.kind == Step::Kind::Copy && context.bytes[0] == kPieceOfJoin;
  value.is_covered = is_whole || (is_piece && (value.steps.empty() || value.is_covered));
  value.elements_read = std::max(value.elements_read, elements_read);
  step.operands[0].value = &value;
  value.steps.push_back(std::move(step));
  target->fate = Fate::Promised;
  ++queued_steps;
  return true;
}

bool waits_for_queue(NamedKernel kernel, const Operands& operands, const Context& context) {
  if (thread_state.runs_queue) return false;
  // Kernels do not say which operands they write, so most are taken to write all.
  static const char* const kWriteFirst[] = {intern("matmul"), intern("contract"), intern("copy"),
                                            intern("softmax")};
  const int written =
      kernel.on_cpu == pointwise_kernel ? read<PointwisePlan>(context.bytes).outputs
      : kernel.on_cpu == reduce_kernel || std::ranges::count(kWriteFirst, kernel.name)
          ? 1
          : operands.count;
  bool allocates = false;
  for (int k = 0; k < operands.count; ++k) {
    const Storage* storage = operands.addresses[k].storage;
    if (!storage) continue;
    if (storage->fate == Fate::Promised || (storage->queues && k < written)) return true;
    allocates |= storage->fate == Fate::Blank && storage->nbytes >= kSlightBytes;
  }
  return queued_steps >= kMostSteps || (allocates && holds_too_much());
}

void run_queue(const char* cause) {
  if (thread_state.runs_queue || (queue.graph.empty() && !queue.running)) return;
  Graph graph;  // whose objects are let go after the lock
  std::unique_lock lock(*queue.running_lock, std::try_to_lock);
  if (!lock) {
    PyThreadState* thread = PyEval_SaveThread();
    lock.lock();
    into_python([&] { PyEval_RestoreThread(thread); });
  }
  if (queue.graph.empty()) return;
  graph.swap(queue.graph);
  queued_steps = 0;
  for (Value& value : graph) {
    if (!value.storage) continue;
    value.storage->queued_value = 0;
    value.is_live = Py_REFCNT(value.storage.get()) > 1 || value.storage->weak_references;
  }
  const Override here(thread_state.runs_queue, true);
  const Override running(queue.running, &graph);
  const Override<Recorder*> unrecorded(thread_state.recorder, nullptr);
  const Override at_once(thread_state.deferral, Deferral::Off);
  // Neither a finalizer nor, on the CPU, a signal's handler runs here meanwhile.
  const bool runs_python =
      fusion_report || std::ranges::any_of(graph, is_accelerator, &Value::device);
  const std::unique_ptr<void, decltype([](void*) { PyGC_Enable(); })> uncollected(
      runs_python && PyGC_Disable() ? &queue : nullptr);
  Write holds_back_signals(nullptr);
  holds_back_signals.has_begun = true;
  try {
    note("run", cause);
    compute_live_values(graph, Ref<>(fusion_report ? new_reference(fusion_report) : nullptr));
  } catch (...) {
    close(graph);
    throw;
  }
  close(graph);
}

Deferring::Deferring(Deferral wanted) : outer_(thread_state.deferral) {
  [[maybe_unused]] static const int once =
      (run_deferred = run_queue, pthread_atfork(nullptr, nullptr, after_fork));
  thread_state.deferral = wanted == Deferral::Off ? wanted : std::max(outer_, wanted);
}

Ref<> Deferring::finish(Ref<> result) {
  if ((thread_state.deferral = outer_) == Deferral::Off) run_queue("the call returned");
  return result;
}

Ref<> call_deferring(Arguments args) {
  if (!PyTuple_Check(args[2]) || !PyDict_Check(args[3]))
    fail(ErrorKind::Type, "expected a tuple and a dict");
  Deferring deferring(Deferral(std::clamp<int64_t>(to_int64(args[0]), 0, 2)));
  return deferring.finish(call_with_tuple(args[1], args[2], args[3]));
}

}  // namespace rl
