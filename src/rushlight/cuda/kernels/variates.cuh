// Distributions with a parameter for each element. The samplers are the CPU's.
#pragma once

// clang-format off: each of these needs those before it.
#include "random.cuh"
#include "cpu/math/rejection.h"
// clang-format on

namespace rl::gpu {

// An element's own stream. Its number takes the low 40 bits of the counter, and a round the rest.
struct Source {
  uint64_t seed, launch, counter;
  double spare = -1;

  RL_INLINE Draw next() { return Draw(seed, launch, counter += uint64_t(1) << 40); }
  RL_INLINE double normal() { return next().normal<double>(0); }
  RL_INLINE double uniform() {
    double value = spare;
    spare = -1;
    if (value < 0) {
      const Draw draw = next();
      value = draw.fraction<double>(0), spare = draw.fraction<double>(1);
    }
    return value;
  }
};

// Named as the kernels are.
enum class Variate { poisson, binomial, gamma, log_gamma };

// Words: result, the first and the last parameter, the seed, and the number of this launch.
template <Variate kLaw, class T, class Parameter, class Given>
RL_INLINE void fill_variates(const Given& given) {
  const int64_t i = thread_number();
  if (i >= given.outer.count) return;
  const auto place = given.outer.locate(i);
  const double first = convert<double>(*given.template at<Parameter>(1, place));
  Source source{uint64_t(given.integer(3)), uint64_t(given.integer(4)), uint64_t(i)};
  double value;
  if constexpr (kLaw == Variate::poisson) {
    value = draw_poisson(source, first);
  } else if constexpr (kLaw == Variate::binomial) {
    value = draw_binomial(source, first, convert<double>(*given.template at<Parameter>(2, place)));
  } else {
    const GammaVariate variate = draw_gamma(source, first);
    value = kLaw == Variate::gamma ? variate.value() : variate.logarithm();
  }
  *given.template at<T>(0, place) = convert<T>(value);
}

}  // namespace rl::gpu
