// Remembers the launchers that Python prepares, and calls them.
#include "dispatch/accelerator.h"

#include "cpu/pointwise.h"
#include "cpu/reduce.h"
#include "tensor/constants.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

constexpr Py_ssize_t kMostLaunchers = 4096;

using Words = SmallVector<int64_t, 96>;

// What a formula's plan says, apart from the CPU's loop.
void add_plan(Words& words, NamedKernel kernel, const Context& context) {
  if (kernel.on_cpu == pointwise_kernel) {
    const auto plan = read<PointwisePlan>(context.bytes);
    words.append({{int(plan.common), int(plan.computed), int(plan.result), plan.outputs, plan.masks,
                   plan.unrounded}});
  } else if (kernel.on_cpu == reduce_kernel) {
    const auto plan = read<ReductionPlan>(context.bytes);
    words.append({{int(plan.common), int(plan.computed)}});
  }
}

// A constant becomes a tensor on the CPU, without dims.
Ref<Tensor> tensor_for(const Array& array, const Address& address) {
  if (address.storage) return tensor_at(array, address);
  Ref<Tensor> constant = new_tensor(array.dtype, Device::Cpu, {nullptr, nullptr, 0});
  std::memcpy(constant->storage->data, array.data, itemsize(array.dtype));
  return constant;
}

}  // namespace

void launch_on_accelerator(Device device, NamedKernel kernel, const Operands& operands,
                           std::span<const Scalar> scalars, const Context& context) {
  static Imported prepare("prepare_launcher");
  static Imported run_on("run_on");
  static Imported selected_gpu("selected_gpu");
  static PyObject* const launchers = own(PyDict_New()).release();
  const Override unrecorded(thread_state.recorder, nullptr);
  const Override at_once(thread_state.deferral, Deferral::Off);
  const Override in_launch(thread_state.is_in_launch, true);

  const size_t count = operands.count;
  const Ref<> arguments = make_tuple(count + scalars.size(), [&](size_t k) -> Ref<> {
    if (k >= count) return to_number(scalars[k - count]);
    return tensor_for(operands.arrays[k], operands.addresses[k]);
  });
  Words words;
  add_plan(words, kernel, context);
  const size_t plan_size = words.size();
  words.push_back(reinterpret_cast<intptr_t>(kernel.name));
  for (PyObject* argument : items(arguments)) {
    if (!is_tensor(argument)) {
      // A flag may choose the launcher. Any other number is only passed to it.
      words.push_back(argument == Py_True ? -2 : argument == Py_False ? -3 : -1);
      continue;
    }
    const Tensor* tensor = as_tensor(argument);
    const auto address = reinterpret_cast<intptr_t>(tensor->storage->data) + tensor->byte_offset();
    const int misalignment = tensor->device() == Device::Cpu ? 0 : address % kMaxItemsize;
    words.push_back(tensor->ndim | int(tensor->dtype) << 8 | int(tensor->device()) << 16 |
                    misalignment << 24 | tensor->conj << 28 | tensor->neg << 29);
    words.append({tensor->sizes, 2 * size_t(tensor->ndim)});
  }
  const Ref<> key = own(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words.begin()),
                                                  words.size() * sizeof(int64_t)));
  Ref<> launcher = share(PyDict_GetItem(launchers, key));
  if (!launcher) {
    launcher = call(prepare, device_object(device), own(PyUnicode_FromString(kernel.name)),
                    tuple_of({words.begin(), plan_size}), arguments);
    if (PyDict_GET_SIZE(launchers) >= kMostLaunchers) PyDict_Clear(launchers);
    check(PyDict_SetItem(launchers, key, launcher));
  }
  // Asked each time, since any library in the process may select another.
  const int64_t selected = to_int64(own(PyObject_CallNoArgs(selected_gpu)));
  if (selected == int(device) - int(Device::FirstAccelerator)) {
    call_with_tuple(launcher, arguments);
  } else {
    call(run_on, device_object(device), launcher, arguments);
  }
}

Ref<> kernel_words(Arguments args) {
  Ref<> words = own(PyBytes_FromStringAndSize(nullptr, args.count * kMaxItemsize));
  char* word = PyBytes_AS_STRING(words.get());
  std::memset(word, 0, args.count * kMaxItemsize);
  for (Py_ssize_t i = 0; i < args.count; ++i, word += kMaxItemsize) {
    if (!is_tensor(args[i])) {
      std::memcpy(word, to_scalar(args[i]).bytes, kMaxItemsize);
    } else if (const Tensor* tensor = as_tensor(args[i]); tensor->device() != Device::Cpu) {
      write(word, tensor->storage->data + tensor->byte_offset());
    } else if (tensor->numel > 0) {
      std::memcpy(word, host_data(tensor), itemsize(tensor->dtype));
    }
  }
  return words;
}

}  // namespace rl
