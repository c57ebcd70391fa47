// Division, which processors have in vectors only for floats.
#pragma once

#include "cpu/math/vocabulary.h"

namespace rl::RL_ISA {

// Casts to each lane type in turn, since compilers vectorise only a doubling or a halving.
template <class Next, class... Rest, class V>
RL_INLINE auto convert_through(V value) {
  const auto converted = cast_lanes<Next>(value);
  if constexpr (sizeof...(Rest) == 0) {
    return converted;
  } else {
    return convert_through<Rest...>(converted);
  }
}

// Floating point divides integers that it holds exactly, and many times faster than they divide.
template <class V>
RL_INLINE V divide_as_floats(V top, V bottom) {
  using T = Lane<V>;
  if constexpr (sizeof(T) <= 2) {
    using Short = std::conditional_t<sizeof(T) == 1, int16_t, T>;
    const auto widen = [](V value) { return convert_through<Short, int32_t, float>(value); };
    return convert_through<int32_t, Short, T>(widen(top) / widen(bottom));
  } else if constexpr (sizeof(T) == 4) {
    const auto widen = [](V value) { return convert_through<int32_t, double>(value); };
    return convert_through<int32_t, T>(widen(top) / widen(bottom));
  } else {
    // Few processors convert 64-bit integers in vectors, so they ride in a float's low bits.
    using Doubles = Vec<double>;
    const Doubles rounder = splat<Doubles>(kRounder<Doubles>);
    const auto widen = [&](V value) { return Doubles(value + V(rounder)) - rounder; };
    return V(trunc(widen(top) / widen(bottom)) + rounder) - V(rounder);
  }
}

template <class V>
[[gnu::noinline]] V divide_by_lanes(V top, V bottom) {
  return each_lane(divide_integers<Lane<V>>, top, bottom);
}

// Integers truncate. Zero is refused before the loop, but the lanes past a tail still hold it.
template <class V>
RL_INLINE V divide(V top, V bottom) {
  using T = Lane<V>;
  if constexpr (!kIsInteger<V>) {
    return top / bottom;
  } else if constexpr (!Vector<V>) {
    return divide_integers(top, bottom);
  } else {
    if constexpr (sizeof(T) >= 4) {
      constexpr T kTooHigh = T(~uint64_t(0) << (sizeof(T) == 4 ? 31 : 51));  // to convert exactly
      if (any((abs(top) | abs(bottom)) & kTooHigh)) return divide_by_lanes(top, bottom);
    }
    return divide_as_floats(top, bottom == 0 ? splat<V>(1) : bottom);
  }
}

}  // namespace rl::RL_ISA
