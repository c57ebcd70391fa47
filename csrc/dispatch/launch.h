// The one way into a kernel, and the allocations and copies that a recording must see.
#pragma once

#include <bit>

#include "base/small_vector.h"
#include "cpu/strided.h"
#include "tensor/tensor.h"

namespace rl {

// Where an operand's elements are. A constant has no storage; its array already points at it.
struct Address {
  Storage* storage;
  int64_t byte_offset;
  Origin origin;
};

class Operands {
 public:
  Operands() {}

  void add(const Array& array, Address address) {
    if (count == kMaxOperands) {
      fail(ErrorKind::Runtime, "a kernel takes at most ", kMaxOperands, " tensors");
    }
    arrays[count] = array;
    addresses[count++] = address;
  }
  void add(const Tensor* tensor) {
    add({nullptr, tensor->sizes, tensor->strides().data(), tensor->ndim, tensor->dtype,
         tensor->conj, tensor->neg},
        {tensor->storage, tensor->byte_offset(), tensor->origin});
  }
  void add_constant(char* value, DType dtype) { add({value, nullptr, nullptr, 0, dtype}, {}); }

  int count = 0;
  union {  // so that the unused ones are not initialised
    Array arrays[kMaxOperands];
  };
  Address addresses[kMaxOperands];
};

// The reverse of Operands::add(). An empty array may lie before its storage.
inline Ref<Tensor> tensor_at(const Array& array, const Address& address) {
  const int64_t offset = address.byte_offset >> std::countr_zero(unsigned(itemsize(array.dtype)));
  Ref<Tensor> tensor = wrap_storage(address.storage, array.dtype, std::max<int64_t>(offset, 0),
                                    {array.sizes, array.strides, array.ndim});
  tensor->conj = array.conj;
  tensor->neg = array.neg;
  tensor->origin = address.origin;
  return tensor;
}

// Plain bytes for Launch::context, which a recording can keep.
struct Context {
  alignas(8) char bytes[32];

  template <class Plan>
  static Context of(const Plan& plan) {
    static_assert(sizeof(Plan) <= sizeof(bytes));
    Context context{};
    write(context.bytes, plan);
    return context;
  }
};

// An accelerator's kernels are found by name, and some have no counterpart on the CPU.
struct NamedKernel {
  const char* name;  // from intern()
  Kernel on_cpu;
};
// The one lasting copy of a name.
const char* intern(std::string_view name);

// Marks a scope that writes to a storage in place. Signal handlers wait for its kernels to end.
struct Write {
  explicit Write(const Storage* storage)
      : storage(storage), outer(std::exchange(thread_state.write, this)) {}
  Write(const Write&) = delete;
  ~Write() { thread_state.write = outer; }

  const Storage* storage;
  Write* outer;
  bool has_begun = false;  // so the old values are gone, even if the scope is left by an exception
};

// Runs `kernel` on the operands' device, unless that is meta. Long work releases the GIL.
void launch(NamedKernel kernel, Operands& operands, std::span<const Scalar> scalars = {},
            const Context& context = {});
// For Python; rushlight/_core.pyi has their arguments.
void launch_by_name(Arguments args);
void launch_copy(Arguments args);
Ref<> launch_reduction(Arguments args);
NamedKernel find_kernel(std::string_view name);
// A formula's table for the best instruction set that has a loop for `dtype`, or null.
const void* find_loops(std::string_view name, DType dtype);

// An uninitialised tensor that a recording knows about.
Ref<Tensor> allocate_tensor(DType dtype, Device device, Geometry geometry);
void copy_elements(const Tensor* to, const Tensor* from);
// The same values in new memory, with the lazy bits applied and no history.
Ref<Tensor> copy_of(const Tensor* source);
// The tensor itself, or a copy of it on the CPU if it is on an accelerator.
Ref<Tensor> on_host(Tensor* tensor);

}  // namespace rl
