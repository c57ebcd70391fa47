// Random distributions. Each draws and rounds exactly as PyTorch's does, on every instruction set.
// All fill `result` in logical order. `state` is the 5056 contiguous bytes of get_rng_state().
#include "base/allocator.h"
#include "cpu/math/logarithm.h"
#include "cpu/simd/box_muller.h"
#include "cpu/simd/sequence.h"

namespace rl::RL_ISA {
namespace {

template <class T, class Produce>
void fill_result(const Launch& launch, const Produce& produce) {
  const Sequence<T> result(launch.arrays[0]);
  Generator generator(launch.arrays[1]);
  result.fill(result.size(), [&](T* values, int64_t first, int64_t count) {
    produce(generator, values, first, count);
  });
}

// Each element is a function of one uniform float64.
template <class Transform>
void fill_from_uniform(const Launch& launch, const Transform& transform) {
  fill_result<double>(launch, [&](Generator& generator, double* values, int64_t, int64_t count) {
    generator.draw(values, count);
    for (int64_t i = 0; i < count; ++i) values[i] = transform(values[i]);
  });
}

// Each element is a function of one normal float64.
template <class Transform>
void fill_from_normal(const Launch& launch, const Transform& transform) {
  const double mean = launch.real(0), deviation = launch.real(1);
  fill_result<double>(launch, [&](Generator& generator, double* values, int64_t, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      values[i] = transform(std::fma(generator.normal(generator), deviation, mean));
    }
  });
}

template <class T>
void fill_normal_blocks(const Launch& launch) {
  const Sequence<T> result(launch.arrays[0]);
  Generator generator(launch.arrays[1]);
  const auto produce = [&](T* values, int64_t, int64_t count) {
    generator.draw(values, count);
    box_muller(values, count, T(launch.real(0)), T(launch.real(1)));
  };
  const int64_t rest = result.size() % 16;
  result.fill(result.size() - rest, produce);
  if (rest == 0) return;
  T last[16];
  if (launch.arrays[0].dtype == kDTypeOf<T>) generator.draw(last, rest);  // half types skip these
  produce(last, 0, 16);
  result.put(result.size() - 16, last, 16);
}

// Swaps elements 0 to `swaps` - 1 of arange(n), in turn, with element partner(i, word).
template <class Index, class Word, class Partner>
void fill_shuffled(const Launch& launch, int64_t swaps, const Partner& partner) {
  const Sequence<int64_t> result(launch.arrays[0]);
  const Buffer<Index> buffer(result.size());
  Index* const order = buffer.data();
  for (int64_t i = 0; i < result.size(); ++i) order[i] = Index(i);
  Generator generator(launch.arrays[1]);
  for (int64_t first = 0; first < swaps; first += kBlock) {
    const int64_t count = std::min(kBlock, swaps - first);
    Word partners[kBlock];
    generator.draw(partners, count);
    for (int64_t i = 0; i < count; ++i) {
      partners[i] = partner(Word(first + i), partners[i]);
      __builtin_prefetch(order + partners[i], 1);
    }
    for (int64_t i = 0; i < count; ++i) std::swap(order[first + i], order[partners[i]]);
  }
  result.fill(result.size(), [&](int64_t* values, int64_t first, int64_t count) {
    std::copy_n(order + first, count, values);
  });
}

template <class T>
void fill_bernoulli(const Launch& launch) {
  const Sequence<T> probabilities(launch.arrays[2]);
  fill_result<T>(launch, [&](Generator& generator, T* values, int64_t first, int64_t count) {
    alignas(64) T chances[kBlock];
    probabilities.get(first, chances, count);
    generator.draw(values, count);
    for_vectors<T>(count, [&]<class V>(int64_t i) {
      const V chance = load<V>(chances + i);
      if (any(!(chance >= 0 && chance <= 1))) {
        fail(ErrorKind::Runtime, "every probability must be between 0 and 1");
      }
      store(values + i, load<V>(values + i) < chance ? splat<V>(1) : V{});
    });
  });
}

// Arrays: state. Scalars: the seed, as uint64.
RL_KERNEL(seed) { Generator::seed(launch.arrays[0], launch.scalars[0].to<uint64_t>()); }

// Arrays: result (real floating), state. Scalars: low, high.
// In float64 from 0 to 1 it gives the draws that multinomial needs.
RL_KERNEL(uniform) {
  visit_floats(launch.arrays[0].dtype, [&]<class T>() {
    using Real = Computed<T>;
    const Real low = Real(launch.real(0)), high = Real(launch.real(1));
    fill_result<Real>(launch, [=](Generator& generator, Real* values, int64_t, int64_t count) {
      generator.draw(values, count);
      for_vectors<Real>(count, [=]<class V>(int64_t i) {
        const V value = fma(load<V>(values + i), splat<V>(high - low), splat<V>(low));
        store(values + i, value == high ? splat<V>(low) : value);
      });
      if constexpr (kIsNarrowFloat<T>) {
        const float rounded_high = T(high);
        for (int64_t i = 0; i < count; ++i) {
          if (float(T(values[i])) == rounded_high) values[i] = low;
        }
      }
    });
  });
}

// Arrays: result (real floating), state. Scalars: mean, std, and whether to draw in blocks of 16,
// as PyTorch does for a contiguous tensor. Fewer than 16 elements never draw in blocks.
RL_KERNEL(normal) {
  const Array& result = launch.arrays[0];
  if (!launch.flag(2) || result.numel() < 16) {
    fill_from_normal(launch, [](double value) { return value; });
  } else if (result.dtype == DType::Float64) {
    fill_normal_blocks<double>(launch);
  } else {
    fill_normal_blocks<float>(launch);
  }
}

// Arrays: result (any real dtype), state. Scalars: low as int64; the range as uint64, where 0
// stands for 2^64; whether each element draws 64 bits. Gives low + draw % range, wrapped to int64.
RL_KERNEL(random_integers) {
  const uint64_t low = launch.integer(0), range = launch.scalars[1].to<uint64_t>();
  fill_result<int64_t>(launch, [&](Generator& generator, int64_t* values, int64_t, int64_t count) {
    if (launch.flag(2)) {
      uint64_t words[kBlock];
      generator.draw(words, count);
      for (int64_t i = 0; i < count; ++i) values[i] = low + (range ? words[i] % range : words[i]);
      return;
    }
    uint32_t words[kBlock];
    generator.draw(words, count);
    // The fraction of word / divisor, times the divisor, is the remainder; 64 bits make it exact.
    const uint64_t divisor = std::min<uint64_t>(range - 1, UINT32_MAX) + 1;
    const uint64_t reciprocal = UINT64_MAX / divisor + 1, offset = low;
    for (int64_t i = 0; i < count; ++i) {
      values[i] = offset + uint64_t(__uint128_t(reciprocal * words[i]) * divisor >> 64);
    }
  });
}

// Arrays: result ([n], any real dtype), state.
RL_KERNEL(randperm) {
  const int64_t size = launch.arrays[0].numel();
  if (size < UINT32_MAX / 20) {
    fill_shuffled<uint32_t, uint32_t>(launch, size - 1, [size](uint32_t i, uint32_t word) {
      return i + word % (uint32_t(size) - i);
    });
  } else {  // the remainders of 32-bit words would be visibly biased
    fill_shuffled<int64_t, uint64_t>(launch, size,
                                     [](uint64_t i, uint64_t word) { return word % (i + 1); });
  }
}

// Arrays: result (any real dtype), state. Scalars: p.
RL_KERNEL(bernoulli) {
  const double chance = launch.real(0);
  fill_result<float>(launch, [=](Generator& generator, float* values, int64_t, int64_t count) {
    alignas(64) double draws[kBlock];
    generator.draw(draws, count);
    for_vectors<double>(count, [&]<class V>(int64_t i) {
      store(values + i, cast_lanes<float>(load<V>(draws + i) < chance ? splat<V>(1) : V{}));
    });
  });
}

// Arrays: result (any real dtype), state, p (real floating, expanded to result's shape).
// Raises RuntimeError for a p outside [0, 1].
RL_KERNEL(bernoulli_tensor) {
  if (launch.arrays[2].dtype == DType::Float64) return fill_bernoulli<double>(launch);
  fill_bernoulli<float>(launch);
}

// Arrays: result (real floating), state. Scalars: the rate.
RL_KERNEL(exponential) {
  const double scale = -1 / launch.real(0);
  const auto exact = [=](double draw) { return scale * std::log1p(-draw); };
  if (launch.arrays[0].dtype != DType::Float32) return fill_from_uniform(launch, exact);
  // The vector logarithm rounds to the same float, unless it lands beside a boundary between two.
  fill_result<float>(launch, [=](Generator& generator, float* values, int64_t, int64_t count) {
    using V = Vec<double>;
    alignas(64) double draws[kBlock];
    generator.draw(draws, count);
    int64_t i = 0;
    for (; i + kLanes<V> <= count; i += kLanes<V>) {
      const V near = abs(scale * log(1 - load<V>(draws + i)));
      const auto low = cast_lanes<float>(near * (1 - 0x1p-49));
      store(values + i, low);
      if (any(low != cast_lanes<float>(near * (1 + 0x1p-49)))) [[unlikely]] {
        break;
      }
    }
    for (; i < count; ++i) values[i] = float(exact(draws[i]));
  });
}

// Arrays: result (real floating), state. Scalars: median, sigma.
RL_KERNEL(cauchy) {
  const double median = launch.real(0), sigma = launch.real(1);
  fill_from_uniform(launch, [=](double draw) {
    return std::fma(sigma, std::tan(std::numbers::pi * (draw - 0.5)), median);
  });
}

// Arrays: result (real floating), state. Scalars: mean and std of the logarithm.
RL_KERNEL(log_normal) {
  fill_from_normal(launch, [](double value) { return std::exp(value); });
}

// Arrays: result (any real dtype), state. Scalars: p.
RL_KERNEL(geometric) {
  const double log_failure = std::log1p(-launch.real(0));
  fill_from_uniform(launch, [=](double draw) { return std::ceil(std::log(draw) / log_failure); });
}

}  // namespace
}  // namespace rl::RL_ISA
