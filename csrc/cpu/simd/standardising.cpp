// Normalises contiguous rows, and measures columns, while they are in the cache.
#include <limits>

#include "base/allocator.h"
#include "cpu/math.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

// The mean and the standard deviation, in a type that holds any square.
template <class T>
[[gnu::noinline]] void measure_widely(const char* data, int64_t step, int64_t count, bool centres,
                                      T& mean, T& spread) {
  using Wide = std::conditional_t<sizeof(T) == 4, double, long double>;
  const Wide first = centres ? read<T>(data) : 0;
  Wide total = 0, squares = 0;
  for (int64_t i = 0; centres && i < count; ++i) total += read<T>(data + i * step) - first;
  mean = T(first + total / count);
  for (int64_t i = 0; i < count; ++i) {
    const Wide gap = Wide(read<T>(data + i * step)) - mean;
    squares += gap * gap;
  }
  spread = T(std::sqrt(squares / count));
}

template <class T>
class Standardiser {
 public:
  explicit Standardiser(const Launch& launch)
      : arrays_(launch.arrays),
        length_(launch.integer(0)),
        run_(launch.integer(1)),
        parts_(length_ / run_),
        eps_(T(launch.real(2))),
        centres_(launch.flag(3)) {}

  void run() const {
    parallel_for(arrays_[kMeans].numel(), kGrain / length_, [&](int64_t begin, int64_t end) {
      // Each step waits for the sums of the one before, so short rows take it in company.
      const int64_t band = std::clamp<int64_t>(kBlock / length_, 1, 8);
      for (int64_t first = begin; first < end; first += band) {
        const int64_t last = std::min(first + band, end);
        for (int64_t row = first; row < last; ++row) find_mean(row);
        for (int64_t row = first; row < last; ++row) find_spread(row);
        for (int64_t row = first; row < last; ++row) rescale(row);
      }
    });
  }

 private:
  enum Operand { kResult, kMeans, kSpreads, kInput, kWeight, kBias };
  using V = Vec<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr int64_t kCount = kLanes<V>, kSize = sizeof(T), kBlock = 128 * kCount;

  // The mean of the deviations from `centre`, or of their squares.
  template <bool kSquares>
  RL_INLINE double moment(const char* row, T centre) const {
    const auto add = [](V sum, V gap) {
      return kSquares ? multiply_add(gap, gap, sum) : sum + gap;
    };
    double total = 0;
    for (int64_t i = 0; i < length_;) {
      const int64_t end = std::min(i + kBlock, length_);
      V a{}, b{}, c{}, d{};
      for (; i + 4 * kCount <= end; i += 4 * kCount) {
        const auto gap = [&](int k) { return load<V>(row + (i + k * kCount) * kSize) - centre; };
        a = add(a, gap(0)), b = add(b, gap(1)), c = add(c, gap(2)), d = add(d, gap(3));
      }
      for (; i + kCount <= end; i += kCount) a = add(a, load<V>(row + i * kSize) - centre);
      if (i < end) {
        const V gap = load_some<V>(row + i * kSize, end - i) - centre;
        b = add(b, lane_numbers<V>() < T(end - i) ? gap : V{});
        i = end;
      }
      total += sum_lanes((a + b) + (c + d));
    }
    return total / length_;
  }

  const char* row_at(int64_t index) const { return arrays_[kInput].data + index * length_ * kSize; }
  char* place_of(Operand moments, int64_t row) const { return arrays_[moments].data + row * kSize; }

  // Measured from the first element, a constant's mean is exact.
  RL_INLINE void find_mean(int64_t index) const {
    const T first = read<T>(row_at(index));
    write(place_of(kMeans, index), T(centres_ ? first + moment<false>(row_at(index), first) : 0));
  }

  RL_INLINE void find_spread(int64_t index) const {
    const double square = moment<true>(row_at(index), read<T>(place_of(kMeans, index)));
    write(place_of(kSpreads, index), T(std::sqrt(square)));
    if (square <= Limits::max() && square + eps_ >= Limits::min() / Limits::epsilon()) return;
    T mean, spread;
    measure_widely(row_at(index), kSize, length_, centres_, mean, spread);
    write(place_of(kMeans, index), mean), write(place_of(kSpreads, index), spread);
  }

  // Calls visit(place, count) for each vector. The last overlaps, since masked stores are slow.
  template <class Visit>
  RL_INLINE static void for_vectors(int64_t length, const Visit& visit) {
    if (length < kCount) return visit(0, length);
    for (int64_t i = 0; i < length - kCount; i += kCount) visit(i * kSize, kCount);
    visit((length - kCount) * kSize, kCount);
  }

  RL_INLINE void rescale(int64_t index) const {
    const T mean = read<T>(place_of(kMeans, index)), spread = read<T>(place_of(kSpreads, index));
    const T variance = spread * spread + eps_;
    const T scale = 1 / (eps_ == 0 || std::isinf(variance) ? spread : std::sqrt(variance));
    const char *row = row_at(index), *weights = vector_for(kWeight, index),
               *biases = vector_for(kBias, index);
    char* result = arrays_[kResult].data + index * length_ * kSize;
    const auto put = [=](int64_t at, int64_t count, V weight, V bias) {
      const V unit = (load_some<V>(row + at, count) - mean) * scale;
      store_some(result + at, multiply_add(unit, weight, bias), count);
    };
    if (run_ == 1) {
      return for_vectors(length_, [=](int64_t at, int64_t count) {
        put(at, count, weights ? load_some<V>(weights + at, count) : splat<V>(1),
            biases ? load_some<V>(biases + at, count) : V{});
      });
    }
    for (int64_t part = 0; part < parts_; ++part) {
      const V weight = splat<V>(weights ? read<T>(weights + part * kSize) : 1);
      const V bias = splat<V>(biases ? read<T>(biases + part * kSize) : 0);
      const int64_t start = part * run_ * kSize;
      for_vectors(run_, [=](int64_t at, int64_t count) { put(start + at, count, weight, bias); });
    }
  }

  const char* vector_for(Operand operand, int64_t row) const {
    const int64_t size = arrays_[operand].numel();
    if (arrays_[operand].dtype == DType::Bool) return nullptr;
    return arrays_[operand].data + (size == parts_ ? 0 : row * parts_ % size) * kSize;
  }

  const std::span<const Array> arrays_;
  const int64_t length_, run_, parts_;
  const T eps_;
  const bool centres_;
};

// Arrays, contiguous, and all float32 or all float64: the result; each row's mean and standard
// deviation; the input; and a weight and a bias, for either of which a bool means none. An element
// of those serves a run of the input's, and they start again when they end. Scalars: a row's
// length, a run's, eps, and whether to subtract the mean.
RL_KERNEL(standardise) {
  visit<float, double>(launch.arrays[0].dtype, [&]<class T>() { Standardiser<T>(launch).run(); });
}

// A band of rows gives each column's mean, and the sum of its squared deviations.
template <int kVectors>
RL_INLINE void measure_band(const char* data, int64_t pitch, int64_t rows, int64_t left,
                            float* means, float* squares) {
  using V = Vec<float>;
  const auto at = [&](int64_t row, int k) {
    return load_some<V>(data + row * pitch + k * sizeof(V), kVectors > 1 ? kLanes<V> : left);
  };
  V centres[kVectors], sums[kVectors] = {};
  unrolled<kVectors>([&](int k) { centres[k] = at(0, k); });
  for (int64_t row = 0; row < rows; ++row)
    unrolled<kVectors>([&](int k) { sums[k] += at(row, k) - centres[k]; });
  unrolled<kVectors>([&](int k) { centres[k] += std::exchange(sums[k], V{}) / float(rows); });
  for (int64_t row = 0; row < rows; ++row) {
    unrolled<kVectors>([&](int k) {
      const V gap = at(row, k) - centres[k];
      sums[k] = multiply_add(gap, gap, sums[k]);
    });
  }
  unrolled<kVectors>([&](int k) {
    store(means + k * kLanes<V>, centres[k]), store(squares + k * kLanes<V>, sums[k]);
  });
}

// Arrays, contiguous and of float32: means and standard deviations (samples, columns); the input
// (samples, rows, columns).
RL_KERNEL(column_moments) {
  constexpr int64_t kBand = 64, kBands = 8, kCount = kLanes<Vec<float>>;
  const Array& input = launch.arrays[2];
  const int64_t rows = input.size(1), columns = input.size(2), pitch = columns * sizeof(float);
  const int64_t parts = divide_up(rows, kBand * kBands), width = round_up(columns, kCount);
  // For each part and column: the mean, and then the sum of squares.
  const Scratch<double> partials(input.size(0) * parts * 2 * columns);
  const auto merge = [=](double* totals, int64_t known, const auto* means, const auto* squares,
                         int64_t count) {
    const double share = double(count) / (known + count);
    for (int64_t i = 0; i < columns; ++i) {
      const double mean = known ? totals[i] : 0, gap = means[i] - mean;
      totals[columns + i] =
          squares[i] + (known ? totals[columns + i] + gap * gap * known * share : 0);
      totals[i] = mean + gap * share;
    }
  };
  parallel_for(
      input.size(0) * parts, kGrain / (std::min(rows, kBand * kBands) * columns),
      [&](int64_t begin, int64_t end) {
        const Buffer<float> band(2 * width);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t first = task % parts * kBand * kBands,
                        last = std::min(first + kBand * kBands, rows);
          for (int64_t row = first; row < last; row += kBand) {
            const char* data = input.data + (task / parts * rows + row) * pitch;
            const int64_t count = std::min(kBand, last - row);
            for (int64_t i = 0; i < columns;) {
              const bool is_wide = i + 4 * kCount <= columns;
              const char* corner = data + i * sizeof(float);
              is_wide
                  ? measure_band<4>(corner, pitch, count, 0, &band[i], &band[width + i])
                  : measure_band<1>(corner, pitch, count, columns - i, &band[i], &band[width + i]);
              i += (is_wide ? 4 : 1) * kCount;
            }
            merge(&partials[task * 2 * columns], row - first, &band[0], &band[width], count);
          }
        }
      });
  for (int64_t sample = 0; sample < input.size(0); ++sample) {
    double* totals = &partials[sample * parts * 2 * columns];
    for (int64_t part = 1, known = kBand * kBands; part < parts; ++part, known += kBand * kBands) {
      const double* more = totals + part * 2 * columns;
      merge(totals, known, more, more + columns, std::min(kBand * kBands, rows - known));
    }
    for (int64_t i = 0; i < columns; ++i) {
      float mean = float(totals[i]), spread = float(std::sqrt(totals[columns + i] / rows));
      if (!(spread >= 0x1p-50f && spread <= 0x1p60f)) {
        measure_widely(input.data + sample * rows * pitch + i * sizeof(float), pitch, rows, true,
                       mean, spread);
      }
      write(launch.arrays[0].data + sample * pitch + i * sizeof(float), mean);
      write(launch.arrays[1].data + sample * pitch + i * sizeof(float), spread);
    }
  }
}

}  // namespace
}  // namespace rl::RL_ISA
