// Finds kernels by name, and runs them on operands that cannot move meanwhile.
#include "dispatch/launch.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "cpu/reduce.h"
#include "cpu/watch.h"
#include "dispatch/accelerator.h"
#include "dispatch/deferral.h"
#include "dispatch/recording.h"
#include "tensor/constants.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

// Below this many elements, handing the GIL over and back costs more than it gives.
constexpr int64_t kLongKernel = 32768;
// Only an expanded view has more. This many take hours, and leave room for the kernels' arithmetic.
constexpr int64_t kMostElements = int64_t(1) << 48;

// Ctrl-C waits this long for a write to end. After that, leaving it half done is the lesser harm.
constexpr auto kPatience = std::chrono::seconds(5);

// Python runs signal handlers on no other.
bool on_main_thread() {
#ifdef __APPLE__
  return pthread_main_np();
#else
  return syscall(SYS_gettid) == getpid();
#endif
}

// Whether Ctrl-C was pressed, and has Python's own handler. No code of the program runs.
bool take_plain_interrupt() {
  static Imported handler_of("getsignal", "_signal"), plain("default_int_handler", "_signal");
  return call(handler_of, integer(SIGINT)).get() == plain && PyOS_InterruptOccurred();
}

// Notes that the writes under way have changed `storage`, if it is theirs.
void note_written(const Storage* storage) {
  for (Write* write = thread_state.write; write; write = write->outer) {
    write->has_begun |= write->storage == storage;
  }
}

// Whether a handler could see a half-written tensor during a kernel whose result is in `storage`.
bool is_amid_write(const Storage* storage) {
  for (const Write* write = thread_state.write; write; write = write->outer) {
    if (write->has_begun || write->storage == storage) return true;
  }
  return false;
}

// Other threads may resize or repoint the tensors meanwhile, so their dims are copied and their
// storages pinned.
class Pinned {
 public:
  explicit Pinned(Operands& operands) : operands_(operands) {
    for (const Array& array : std::span(operands.arrays, operands.count)) {
      dims_.append({array.sizes, size_t(array.ndim)});
      dims_.append({array.strides, size_t(array.ndim)});
    }
    const int64_t* cursor = dims_.begin();
    for (int k = 0; k < operands.count; ++k) {
      Array& array = operands.arrays[k];
      array.sizes = cursor;
      array.strides = cursor + array.ndim;
      cursor += 2 * array.ndim;
      if (Storage* storage = operands.addresses[k].storage) ++new_reference(storage)->pins;
    }
  }

  ~Pinned() {
    for (const Address& address : std::span(operands_.addresses, operands_.count)) {
      if (address.storage) --Ref(address.storage)->pins;
    }
  }

 protected:
  Operands& operands_;

 private:
  SmallVector<int64_t, 64> dims_;
};

class WithoutGil : Pinned {
 public:
  explicit WithoutGil(Operands& operands) : Pinned(operands), thread_(PyEval_SaveThread()) {}
  ~WithoutGil() {
    into_python([&] { PyEval_RestoreThread(thread_); });
  }

  // Lets Ctrl-C, or any handler that raises, end the kernel.
  static void check_signals(void* self) {
    if (on_main_thread()) static_cast<WithoutGil*>(self)->handle_signals();
  }

 private:
  void handle_signals() {
    const Storage* result = operands_.addresses[0].storage;
    const bool is_writing = is_amid_write(result);
    if (is_writing && std::chrono::steady_clock::now() - start_ < kPatience) return;
    PyEval_RestoreThread(thread_);
    const ThreadState of_kernel = std::exchange(thread_state, {});
    const int status = guarded([&] {
      if (!is_writing) return void(check(PyErr_CheckSignals()));
      if (take_plain_interrupt()) PyErr_SetNone(PyExc_KeyboardInterrupt), throw PythonError{};
    });
    thread_state = of_kernel;
    thread_ = PyEval_SaveThread();
    if (status < 0) note_written(result), throw PythonError{};
  }

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  PyThreadState* thread_;
};

// Returns the device that has the work.
Device resolve_addresses(Operands& operands, int64_t& largest, bool& meets_queue) {
  Device device = Device::Cpu;
  for (int k = 0; k < operands.count; ++k) {
    const Address& address = operands.addresses[k];
    Array& array = operands.arrays[k];
    if (!address.storage) continue;
    if (device == Device::Cpu || address.storage->device == Device::Meta) {
      device = address.storage->device;
    }
    if (device == Device::Meta) break;
    if (address.storage->shrunk) {
      check_bounds(address.storage, array.dtype, address.byte_offset / itemsize(array.dtype),
                   {array.sizes, array.strides, array.ndim});
    }
    array.data = address.storage->data + address.byte_offset;
    largest = std::max(largest, array.numel());
    meets_queue |= (address.storage->fate != Fate::Ready) | (address.storage->queues != 0);
  }
  if (const Storage* first = operands.addresses[0].storage;
      device == Device::Meta && first && first->device != Device::Meta) {
    fail(ErrorKind::NotImplemented, "a meta tensor has no data to give to a tensor on ",
         text_of(first->device));
  }
  return device;
}

// The tensors and numbers that Python gives a kernel.
struct FromPython {
  FromPython(std::span<PyObject* const> arguments, bool takes_lazy_bits) {
    for (PyObject* argument : arguments) {
      if (!is_tensor(argument)) {
        scalars.push_back(to_scalar(argument));
        continue;
      }
      const Tensor* tensor = as_tensor(argument);
      if ((tensor->conj || tensor->neg) && !takes_lazy_bits) {
        fail(ErrorKind::Runtime, "a kernel was given a lazily conjugated tensor");
      }
      operands.add(tensor);
      if (tensor->persistent && thread_state.recorder) {
        operands.addresses[operands.count - 1].origin = thread_state.recorder->keep(tensor);
      }
    }
  }

  Operands operands;
  SmallVector<Scalar, 8> scalars;
};

[[gnu::always_inline]] inline void run_now(Device device, NamedKernel kernel, Operands& operands,
                                           std::span<const Scalar> scalars, const Context& context,
                                           int64_t largest) {
  if (device != Device::Cpu)
    return launch_on_accelerator(device, kernel, operands, scalars, context);
  if (!kernel.on_cpu) fail(ErrorKind::Value, "there is no kernel named '", kernel.name, "'");
  const Launch arguments{{operands.arrays, size_t(operands.count)}, scalars, context.bytes};
  if (largest < kLongKernel) return kernel.on_cpu(arguments);
  WithoutGil released(operands);
  const Watch watch(WithoutGil::check_signals, &released);
  kernel.on_cpu(arguments);
}

[[gnu::noinline]] void run_beside_queue(Device device, NamedKernel kernel, Operands& operands,
                                        std::span<const Scalar> scalars, const Context& context,
                                        int64_t largest) {
  if (can_defer_on(device) && defer(kernel, operands, scalars, context, largest)) return;
  std::optional<Pinned> pinned;
  while (waits_for_queue(kernel, operands, context)) {
    if (!pinned) pinned.emplace(operands);
    run_queue("it is not fused");
  }
  for (const Address& address : std::span(operands.addresses, operands.count)) {
    if (!address.storage) continue;
    address.storage->fate == Fate::Blank ? give_bytes(address.storage)
                                         : check_has_bytes(address.storage);
  }
  bool meets_queue = false;
  resolve_addresses(operands, largest, meets_queue);
  run_now(device, kernel, operands, scalars, context, largest);
}

}  // namespace

void launch(NamedKernel kernel, Operands& operands, std::span<const Scalar> scalars,
            const Context& context) {
  int64_t largest = 0;
  bool meets_queue = false;
  const Device device = resolve_addresses(operands, largest, meets_queue);
  if (device == Device::Meta) return;
  if (largest > kMostElements) {
    fail(ErrorKind::Runtime, "cannot compute on ", largest, " elements; the limit is 2**48");
  }
  if (Recorder* recorder = thread_state.recorder) {
    recorder->note_launch(kernel, operands, scalars, context);
  }
  const Storage* result = operands.addresses[0].storage;
  if (meets_queue) [[unlikely]] {
    run_beside_queue(device, kernel, operands, scalars, context, largest);
  } else {
    run_now(device, kernel, operands, scalars, context, largest);
  }
  note_written(result);
}

const char* intern(std::string_view name) {
  static std::unordered_set<std::string> names;
  return names.emplace(name).first->c_str();
}

NamedKernel find_kernel(std::string_view name) {
  static std::unordered_map<std::string_view, NamedKernel> known;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  const Registration* entry = find_registered(name);
  const char* lasting = intern(name);
  return known[lasting] = {lasting, entry ? entry->kernel : nullptr};
}

const void* find_loops(std::string_view name, DType dtype) {
  static std::unordered_map<std::string, const void*> known;
  const auto [found, is_new] = known.try_emplace(std::string(name) + char(dtype), nullptr);
  const Registration* entry = is_new ? find_registered(name, 1u << int(dtype)) : nullptr;
  if (entry) found->second = entry->table;
  return found->second;
}

void launch_by_name(Arguments args) {
  const NamedKernel kernel = find_kernel(text_of(args[0]));
  FromPython given({args.values + 1, args.values + args.count}, false);
  launch(kernel, given.operands, given.scalars);
}

void launch_copy(Arguments args) {
  static const NamedKernel copy = find_kernel("copy");
  expect_tensor(args[0]), expect_tensor(args[1]);
  FromPython given({args.values, args.values + args.count}, true);
  launch(copy, given.operands, given.scalars);
}

Ref<> launch_reduction(Arguments args) {
  const char* name = intern(text_of(args[0]));
  const Tensor* input = expect_tensor(args[5]);
  const Layout dims = wrap_dims(args[1], input->ndim);
  const bool keeps_dims = args.flag(2);
  const DType common = expect_dtype(args[3]), computed = compute_dtype(common);
  const auto* loops = static_cast<const ReductionLoops*>(find_loops(name, computed));
  if (!loops) refuse_dtype(common);
  Layout kept, remaining;
  for (int dim = 0; dim < input->ndim; ++dim) {
    const bool is_reduced = std::ranges::count(dims.shape(), dim);
    kept.push_back(is_reduced ? 1 : input->sizes[dim], 0);
    if (!is_reduced) remaining.push_back(input->sizes[dim], 0);
  }
  kept.make_contiguous(), remaining.make_contiguous();
  Ref<Tensor> result = allocate_tensor(expect_dtype(args[4]), input->device(), kept);
  SmallVector<PyObject*, 12> arguments;
  arguments.push_back(as_object(result.get()));
  arguments.append({args.values + 5, args.values + args.count});
  FromPython given(arguments, false);
  const ReductionPlan plan{&loops->by_dtype[int(computed)], common, computed};
  launch({name, reduce_kernel}, given.operands, given.scalars, Context::of(plan));
  if (!keeps_dims) set_geometry(result, 0, remaining);
  return result;
}

Ref<Tensor> allocate_tensor(DType dtype, Device device, Geometry geometry) {
  const Ref<Storage> storage = storage_for_result(bytes_needed(dtype, geometry), device);
  Ref<Tensor> tensor = wrap_storage(storage, dtype, 0, geometry);
  if (Recorder* recorder = thread_state.recorder) {
    tensor->origin = recorder->note_allocation(tensor->storage);
  }
  return tensor;
}

void copy_elements(const Tensor* to, const Tensor* from) {
  static const NamedKernel copy = find_kernel("copy");
  Operands operands;
  operands.add(to);
  operands.add(from);
  launch(copy, operands);
}

Ref<Tensor> copy_of(const Tensor* source) {
  Layout layout;
  layout.set_shape(source->shape());
  const Geometry geometry = source->geometry();
  choose_strides(layout, {&geometry, 1});
  Ref<Tensor> copy = allocate_tensor(source->dtype, source->device(), layout);
  copy_elements(copy, source);
  return copy;
}

Ref<Tensor> on_host(Tensor* tensor) {
  if (!is_accelerator(tensor->device())) return share(tensor);
  abandon_recording();
  Layout layout;
  layout.set_shape(tensor->shape());
  layout.make_contiguous();
  Ref<Tensor> copy = new_tensor(tensor->dtype, Device::Cpu, layout);
  copy_elements(copy, tensor);
  return copy;
}

}  // namespace rl
