// Distributions with a parameter for each element, drawn by rejection from PyTorch's stream.
// Arrays: result (real floating), state, and the parameters (real floating, of result's shape).
#include "cpu/math/rejection.h"
#include "cpu/simd/sequence.h"

namespace rl::RL_ISA {
namespace {

// Draws ahead, a vector at a time, and in the end returns to the generator what was not used.
class Source {
 public:
  Source(const Array& state, int64_t elements)
      : generator_(state), most_(std::min(kBlock, 4 * elements + 4)) {}
  ~Source() { generator_.put_back(end_ - next_); }

  RL_INLINE double uniform() {
    if (next_ == end_) [[unlikely]] {
      next_ = 0, end_ = generator_.draw_ahead(ahead_, most_);
    }
    return ahead_[next_++];
  }

  RL_INLINE double normal() { return generator_.normal(*this); }

 private:
  Generator generator_;
  int64_t most_, next_ = 0, end_ = 0;
  alignas(64) double ahead_[kBlock];
};

// Each element is draw(source, its first parameter, its last).
template <class T, class Draw>
void fill_variates(const Launch& launch, const Draw& draw) {
  const Sequence<double> result(launch.arrays[0]);
  const Sequence<T> firsts(launch.arrays[2]), lasts(launch.arrays.back());
  Source source(launch.arrays[1], result.size());
  result.fill(result.size(), [&](double* values, int64_t start, int64_t count) {
    T first[kBlock], last[kBlock];
    firsts.get(start, first, count), lasts.get(start, last, count);
    for (int64_t i = 0; i < count; ++i) values[i] = draw(source, first[i], last[i]);
  });
}

template <class Draw>
void fill_in_own_precision(const Launch& launch, const Draw& draw) {
  if (launch.arrays[2].dtype == DType::Float64) return fill_variates<double>(launch, draw);
  fill_variates<float>(launch, draw);
}

// The parameter is the rate. Raises RuntimeError for a negative or NaN one.
RL_KERNEL(poisson) {
  fill_variates<double>(launch, [](Source& source, double rate, double) {
    if (!(rate >= 0)) fail(ErrorKind::Runtime, "every rate must be non-negative, not ", rate);
    return draw_poisson(source, rate);
  });
}

// The parameters are the count and the chance.
RL_KERNEL(binomial) {
  fill_in_own_precision(launch, [](Source& source, auto count, auto chance) {
    return draw_binomial(source, count, chance);
  });
}

// The parameter is the shape, and the rate is 1.
RL_KERNEL(gamma) {
  fill_in_own_precision(
      launch, [](Source& source, auto shape, auto) { return draw_gamma(source, shape).value(); });
}

// The logarithm of the same.
RL_KERNEL(log_gamma) {
  fill_variates<double>(launch, [](Source& source, double shape, double) {
    return draw_gamma(source, shape).logarithm();
  });
}

}  // namespace
}  // namespace rl::RL_ISA
