// Casts between element types. GPU kernels include this too.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/complex.h"
#include "base/narrow_float.h"

namespace rl {

// One element of a cast. Complex to real drops the imaginary part; integers wrap.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    using Part = decltype(To::real);
    return To(convert<Part>(value.real), convert<Part>(value.imag));
  } else if constexpr (kIsComplex<From> && std::is_same_v<To, bool>) {
    return convert<bool>(value.real) || convert<bool>(value.imag);
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(value.real);
  } else if constexpr (kIsComplex<To>) {
    return To(convert<decltype(To::real)>(value));
  } else if constexpr (kIsNarrowFloat<From>) {
    return convert<To>(float(value));
  } else if constexpr (kIsNarrowFloat<To>) {
    return To(float(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_unsigned_v<To>) {
    // Through a signed type, so that negative numbers wrap on every processor.
    if constexpr (sizeof(To) == 8) {
      if (value >= From(0x1p63)) return To(value);
    }
    return To(int64_t(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && sizeof(To) < 4) {
    return To(int32_t(value));
  } else {
    return To(value);
  }
}

}  // namespace rl
