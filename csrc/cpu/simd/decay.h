// The exponentials of a softmax.
#pragma once

#include "cpu/math.h"

namespace rl::RL_ISA {

// exp(x) for x <= 0. Masks make many results zero, and processors are slow to underflow to that.
template <class V>
RL_INLINE V decay(V x) {
  const V least_normal = by_precision<V>(-87, -708);
  const auto is_faint = x < least_normal;
  if (any(is_faint & (x > by_precision<V>(-104, -746)))) [[unlikely]]
    return exp(x);
  x = at_least(x, least_normal);
  const V octaves = octaves_in(x);
  return is_faint ? V{} : exp_mantissa(x, octaves) * power_of_two(octaves);
}

}  // namespace rl::RL_ISA
