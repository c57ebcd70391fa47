// erf, erfc and erfinv. coefficients.h gives the form of each approximation.
#pragma once

#include "cpu/math/exponential.h"
#include "cpu/math/logarithm.h"

namespace rl::RL_ISA {

template <FloatVector V>
RL_INLINE V erf(V x) {
  const V size = at_most(abs(x), by_precision<V>(4, 6));
  const V near = multiply_add(size, polynomial<kErf>(size * size), size);
  // The fourth root of erfc falls gently enough for a polynomial, which saves an exponential.
  const V root = polynomial<kErfTail>(size - 1), square = root * root;
  return flip_sign(size < 1 ? near : multiply_add(-square, square, splat<V>(1)), sign_of(x));
}

template <FloatVector V>
[[gnu::noinline]] V erfc(V x) {
  const V size = at_most(abs(x), by_precision<V>(10.25, 28)), half = splat<V>(0.5);
  const Wide<V> exponent = exact_product(-size, size);
  const V octaves = octaves_in(exponent.high);
  const Wide<V> bell = wide_exp_mantissa(exponent, octaves);
  const V correction = polynomial<kErfc>((size - 3) / (size + 3));
  const Wide<V> decay = wide_quotient<V>({splat<V>(0.625), V{}}, ordered_sum(size, half));
  const V low =
      multiply_add(decay.high, correction, multiply_add(decay.low, correction, decay.low));
  const Wide<V> product = wide_product(bell, decay.high);
  const V far =
      scale_by_exponent(product.high + multiply_add(low, bell.rounded(), product.low), octaves);

  const Wide<V> start = ordered_sum(splat<V>(1), -x);
  const V near = start.high + multiply_add(-x, polynomial<kErf>(x * x), start.low);
  return size < half ? near : x < 0 ? 2 - far : far;
}

// Within a few ulp.
template <Floating V>
[[gnu::noinline]] V erfinv(V x) {
  if constexpr (!Vector<V>) {
    return erfinv(splat<Vec<V>>(x))[0];
  } else {
    const V depth =
        -log(kHasFusedMultiplyAdd ? multiply_add(-x, x, splat<V>(1)) : (1 - x) * (1 + x));
    V ratio = polynomial<kErfinv>(depth - 2);
    if (!all_below(depth, splat<V>(4))) {
      const V root = sqrt(depth);
      const V tail =
          root < 4 ? polynomial<kErfinvTail>(root - 3) : polynomial<kErfinvFarTail>(root - 5);
      ratio = depth < 4 ? ratio : isinf(depth) ? depth : tail;
    }
    return x * ratio;
  }
}

}  // namespace rl::RL_ISA
