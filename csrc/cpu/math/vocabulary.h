// What formulas call besides math functions. GPU kernels include this too, with one lane.
#pragma once

#include "cpu/math/basic.h"

namespace rl::RL_ISA {

template <class V>
inline constexpr bool kIsInteger = std::is_integral_v<Lane<V>>;
template <class V>
inline constexpr bool kIsFloat = std::is_floating_point_v<Lane<V>>;

// A loop over bool works on bytes of a type that no dtype has, so that a formula can tell.
using BoolByte = char8_t;
template <class V>
inline constexpr bool kIsBool = std::is_same_v<Lane<V>, BoolByte>;

template <class T>
RL_INLINE T divide_integers(T top, T bottom) {
  if (bottom == 0) return top;
  return std::is_signed_v<T> && bottom == T(-1) ? T(-top) : T(top / bottom);
}

// Shifting by the width or more, or by a negative count, moves every bit out.
template <class V>
RL_INLINE V shift_left(V value, V count) {
  constexpr Lane<V> kLast = 8 * sizeof(Lane<V>) - 1;
  return (count & kLast) == count ? V(value << (count & kLast)) : V{};
}

template <class V>
RL_INLINE V shift_right(V value, V count) {
  constexpr Lane<V> kLast = 8 * sizeof(Lane<V>) - 1;
  const V emptied = std::is_signed_v<Lane<V>> ? V(value >> kLast) : V{};
  return (count & kLast) == count ? V(value >> (count & kLast)) : emptied;
}

template <class V, class... Terms>
RL_INLINE V polynomial_from_highest(V x, double highest, Terms... terms) {
  V sum = splat<V>(highest);
  ((sum = multiply_add(sum, x, splat<V>(terms))), ...);
  return sum;
}

template <class V>
RL_INLINE V make_complex(V real_part, V imaginary_part) {
  return {real_part.real, imaginary_part.real};
}

// Formulas order complex numbers only after abs, real or imag has left just a real part.
#define RL_BY_REAL_PART(symbol)                                         \
  template <class T>                                                    \
  RL_INLINE bool operator symbol(Complex<T> first, Complex<T> second) { \
    return first.real symbol second.real;                               \
  }
RL_BY_REAL_PART(<)
RL_BY_REAL_PART(<=)
RL_BY_REAL_PART(>)
RL_BY_REAL_PART(>=)
#undef RL_BY_REAL_PART

// Infinity, or the nearest thing that an integer has.
template <class V>
RL_INLINE V extreme(bool positive) {
  if constexpr (kIsInteger<V>) {
    using T = Lane<V>;
    const T lowest = std::is_signed_v<T> ? T(uint64_t(1) << (8 * sizeof(T) - 1)) : T(0);
    return splat<V>(positive ? T(uint64_t(lowest) - 1) : lowest);
  } else {
    return splat<V>(positive ? HUGE_VAL : -HUGE_VAL);
  }
}

}  // namespace rl::RL_ISA
