// The complex functions of the C library. They are called directly: <complex> is slow to compile,
// and the linker would share its functions between instruction sets.
#pragma once

#include "cpu/math/basic.h"

namespace rl::RL_ISA {

RL_INLINE auto to_c(Complex<float> z) { return read<__complex__ float>(&z); }
RL_INLINE auto to_c(Complex<double> z) { return read<__complex__ double>(&z); }

#define RL_FROM_C_LIBRARY(name)                              \
  template <class T, std::same_as<Complex<T>>... Rest>       \
  inline Complex<T> name(Complex<T> z, Rest... rest) {       \
    decltype(to_c(z)) result;                                \
    if constexpr (kIsSingle<T>) {                            \
      result = __builtin_c##name##f(to_c(z), to_c(rest)...); \
    } else {                                                 \
      result = __builtin_c##name(to_c(z), to_c(rest)...);    \
    }                                                        \
    return read<Complex<T>>(&result);                        \
  }
RL_FROM_C_LIBRARY(exp)
RL_FROM_C_LIBRARY(log)
RL_FROM_C_LIBRARY(pow)
RL_FROM_C_LIBRARY(sqrt)
RL_FROM_C_LIBRARY(sin)
RL_FROM_C_LIBRARY(cos)
RL_FROM_C_LIBRARY(tan)
RL_FROM_C_LIBRARY(asin)
RL_FROM_C_LIBRARY(acos)
RL_FROM_C_LIBRARY(atan)
RL_FROM_C_LIBRARY(sinh)
RL_FROM_C_LIBRARY(cosh)
RL_FROM_C_LIBRARY(tanh)
RL_FROM_C_LIBRARY(asinh)
RL_FROM_C_LIBRARY(acosh)
RL_FROM_C_LIBRARY(atanh)
#undef RL_FROM_C_LIBRARY

}  // namespace rl::RL_ISA
