// Samplers that take as many draws as they need. GPU kernels include this too.
// A source has uniform(), from 0 up to and without 1, and normal(). The letters are the papers'.
#pragma once

#include "cpu/math/basic.h"

namespace rl::RL_ISA {

inline constexpr double kLogRootOfTwoPi = 0.91893853320467274178;

// log(k!), less Stirling's (k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2.
inline double stirling_rest(double k) {
  const double next = k + 1, square = 1 / (next * next);
  if (k < 7) return lgamma(next) - ((k + 0.5) * ::log(next) - next + kLogRootOfTwoPi);
  return (1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260 - square / 1680))) / next;
}

// A gamma variate is core * base^power, which can underflow where its logarithm does not.
struct GammaVariate {
  double core, base = 1, power = 0;

  RL_INLINE double value() const { return power == 0 ? core : core * ::pow(base, power); }
  RL_INLINE double logarithm() const {
    return ::log(core) + (power == 0 ? 0 : power * ::log(base));
  }
};

// Marsaglia and Tsang (2000). The constants and the shape, of type T, round as in PyTorch's stream.
template <class T, class Source>
RL_INLINE GammaVariate draw_gamma(Source& source, T shape) {
  if (!(shape > 0)) return {shape == 0 ? 0 : double(NAN)};
  GammaVariate result{0};
  if (shape < 1) result.base = 1 - source.uniform(), result.power = 1 / shape, shape += 1;
  const double d = shape - 1.0f / 3, c = 1 / ::sqrt(9 * d);
  while (true) {
    const double x = source.normal(), root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root, u = 1 - source.uniform(), square = x * x;
    result.core = d * v;
    if (u < 1 - 0.0331f * square * square) return result;
    if (::log(u) < square / 2 + d * (1 - v + ::log(v))) return result;
  }
}

template <class Source>
RL_INLINE double draw_poisson(Source& source, double rate) {
  if (!(rate > 0)) return 0;
  if (rate < 10) {
    const double limit = ::exp(-rate);
    int events = 0;
    for (double product = source.uniform(); product > limit; product *= source.uniform()) ++events;
    return events;
  }
  // Hormann's transformed rejection with squeeze, PTRS (1993).
  const double b = 0.931 + 2.53 * ::sqrt(rate), a = -0.059 + 0.02483 * b;
  const double squeeze = 0.9277 - 3.6224 / (b - 2);
  while (true) {
    const double u = source.uniform() - 0.5, v = source.uniform(), margin = 0.5 - std::abs(u);
    const double k = ::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= squeeze) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    const double excess = rate - (k + 1), rest = kLogRootOfTwoPi + stirling_rest(k);
    if (::log(height * ::sqrt(k + 1)) <= k * ::log1p(excess / (k + 1)) - excess - rest) return k;
  }
}

// For a chance p of at most a half.
template <class T, class Source>
RL_INLINE double draw_rarer_outcomes(Source& source, T n, T p) {
  if (n * p < 10) {  // count the waiting times that fit
    const double log_failure = ::log1p(-double(p));
    double waited = 0;
    for (int events = 0;; ++events) {
      waited += ::ceil(::log(source.uniform()) / log_failure);
      if (!(waited <= n)) return events;
    }
  }
  // Hormann's BTRS (1993).
  const double spread = ::sqrt(double(n * p * (1 - p))), mode = ::floor(double((n + 1) * p));
  const double b = 1.15 + 2.53 * spread, a = -0.0873 + 0.0248 * b + 0.01 * p;
  while (true) {
    const double u = source.uniform() - 0.5, v = source.uniform(), margin = 0.5 - std::abs(u);
    const double k = ::floor((2 * a / margin + b) * u + (n * p + 0.5));
    if (k < 0 || k > n) continue;
    if (margin >= 0.07 && v <= 0.92 - 4.2 / b) return k;
    const double height = v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b);
    const double beside_mode = (mode + 0.5) * ::log1p((mode - k) / (k + 1)) +
                               (n - mode + 0.5) * ::log1p((k - mode) / (n - k + 1)) +
                               (k - mode) * ::log(p / (1.0 - p) * (n - k + 1) / (k + 1)) +
                               (stirling_rest(mode) - stirling_rest(k)) +
                               (stirling_rest(n - mode) - stirling_rest(n - k));
    if (::log(height) <= beside_mode) return k;
  }
}

template <class T, class Source>
RL_INLINE double draw_binomial(Source& source, T count, T chance) {
  if (count <= 0 || chance <= 0) return 0;
  if (chance >= 1) return count;
  if (!(count * chance < HUGE_VAL)) return count * chance;
  const bool is_likely = chance > 0.5f;
  const double rarer = draw_rarer_outcomes<T>(source, count, is_likely ? 1 - chance : chance);
  return is_likely ? count - rarer : rarer;
}

}  // namespace rl::RL_ISA
