// A Python number, held without loss.
#pragma once

#include "base/dtype.h"

namespace rl {

struct Scalar {
  DType dtype;  // Bool, Int64, UInt64 (only from 2^63 up), Float64 or Complex128
  alignas(8) char bytes[kMaxItemsize];

  template <class T>
  static Scalar of(T value) {
    Scalar scalar{kDTypeOf<T>, {}};
    write(scalar.bytes, value);
    return scalar;
  }

  template <class T>
  T to() const {
    switch (dtype) {
      case DType::Bool:
        return convert<T>(read<bool>(bytes));
      case DType::Int64:
        return convert<T>(read<int64_t>(bytes));
      case DType::UInt64:
        return convert<T>(read<uint64_t>(bytes));
      case DType::Float64:
        return convert<T>(read<double>(bytes));
      default:
        return convert<T>(read<Complex<double>>(bytes));
    }
  }

  void store(void* address, DType as) const {
    visit_any(as, [&]<class T>() { write(address, to<T>()); });
  }
};

}  // namespace rl
