// Evaluates the tables of coefficients.h in the precision of a vector.
#pragma once

#include "cpu/math/basic.h"
#include "cpu/math/coefficients.h"

namespace rl::RL_ISA {

template <const auto& kTerms, class V>
inline constexpr int kTermCount =
    (kIsSingle<V> ? sizeof(kTerms.singles) : sizeof(kTerms.doubles)) / sizeof(Lane<V>);

template <const auto& kTerms, class V>
RL_INLINE V term(int index) {
  return splat<V>(kIsSingle<V> ? kTerms.singles[index] : kTerms.doubles[index]);
}

// Horner's rule over every kStep-th term from kFirst on.
template <const auto& kTerms, int kFirst, int kStep, class V>
RL_INLINE V horner(V x) {
  V sum = term<kTerms, V>(kFirst);
  if constexpr (kFirst + kStep < kTermCount<kTerms, V>) {
    sum = multiply_add(horner<kTerms, kFirst + kStep, kStep>(x), x, sum);
  }
  return sum;
}

// A long polynomial runs as two chains, of even and of odd powers, to halve its latency.
// The first two terms, which decide the rounding error, are still added last.
template <const auto& kTerms, class V>
RL_INLINE V polynomial(V x) {
  if constexpr (kTermCount<kTerms, V> < 8) {
    return horner<kTerms, 0, 1>(x);
  } else {
    const V rest = multiply_add(horner<kTerms, 3, 2>(x * x), x, horner<kTerms, 2, 2>(x * x));
    return multiply_add(multiply_add(rest, x, term<kTerms, V>(1)), x, term<kTerms, V>(0));
  }
}

// x + x^3 P(x^2)
template <const auto& kTerms, class V>
RL_INLINE V odd_polynomial(V x) {
  return multiply_add(x * x * x, polynomial<kTerms>(x * x), x);
}

}  // namespace rl::RL_ISA
