// What a CPU kernel receives, and how it gets its name. Kernels know nothing of Python.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/dtype.h"
#include "base/scalar.h"

// Files in cpu/simd/ are compiled once per instruction set, each time with its own RL_ISA.
#ifndef RL_ISA
#define RL_ISA baseline
#endif

namespace rl {

inline constexpr int kMaxDims = 64;

enum class Isa { baseline, avx2, avx512 };

// Strided elements at any alignment. Strides count elements and may be zero or negative.
struct Array {
  char* data;
  const int64_t* sizes;
  const int64_t* strides;
  int ndim;
  DType dtype;
  // Lazy conjugation and negation. Only copies and pointwise loops ever see these set.
  bool conj = false, neg = false;

  int64_t numel() const {
    int64_t count = 1;
    for (int dim = 0; dim < ndim; ++dim) count *= sizes[dim];
    return count;
  }
  // A negative `dim` counts from the end.
  int64_t size(int dim) const { return sizes[dim < 0 ? dim + ndim : dim]; }
  int64_t stride(int dim) const { return strides[dim < 0 ? dim + ndim : dim]; }
  int64_t byte_stride(int dim) const { return stride(dim) * itemsize(dtype); }
  // The same data with only `count` dims, from `first` on.
  Array dims(int first, int count) const {
    return {data, sizes + first, strides + first, count, dtype};
  }
  // Without the last `count` dims: one element per row, or per matrix.
  Array leading(int count = 1) const { return dims(0, ndim - count); }
};

// The arguments of `launch(name, ...)` in Python: tensors and numbers, each in their order.
struct Launch {
  std::span<const Array> arrays;
  std::span<const Scalar> scalars;
  const void* context = nullptr;  // for kernels that drive a generated loop

  int64_t integer(int index) const { return scalars[index].to<int64_t>(); }
  double real(int index) const { return scalars[index].to<double>(); }
  bool flag(int index) const { return scalars[index].to<bool>(); }
};

using Kernel = void (*)(const Launch&);

// Names a kernel, or a table of loops, as compiled for one instruction set.
struct Registration {
  Registration(const char* name, Isa isa, Kernel kernel);
  Registration(const char* name, Isa isa, const void* table, uint32_t dtypes = 0);

  const char* name;
  Isa isa;
  Kernel kernel = nullptr;
  const void* table = nullptr;
  uint32_t dtypes = 0;  // that a formula's table has loops for, as a kDTypeSet
  const Registration* next;
};

// The best instruction set that both the processor and RUSHLIGHT_ISA allow.
Isa active_isa();
const char* name_of(Isa isa);
// The entry for the best instruction set that is active and has all of `dtypes`, or null.
const Registration* find_registered(std::string_view name, uint32_t dtypes = 0);

// Defines the kernel that Python launches as `name`. The body sees `launch`.
#define RL_KERNEL(name)                                                                   \
  static void name##_kernel(const Launch& launch);                                        \
  static const Registration name##_registration(#name, ::rl::Isa::RL_ISA, name##_kernel); \
  static void name##_kernel(const Launch& launch)

}  // namespace rl
