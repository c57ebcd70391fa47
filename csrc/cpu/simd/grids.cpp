// Reads images and volumes at given coordinates, and gives the gradients of that. The definition
// is in rushlight/nn/functional/_grids.py.
#include "base/allocator.h"
#include "cpu/math.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kPoints = 128;  // that are located together, and then visit every channel
enum class Padding { Zeros, Border, Reflection };

struct Settings {
  explicit Settings(const Launch& launch)
      : is_nearest(launch.flag(0)), padding(Padding(launch.integer(1))), aligns(launch.flag(2)) {}

  bool is_nearest;
  Padding padding;
  bool aligns;
};

// Where some points of one sample read. Corner k is above the point along the dims of k's bits.
template <class T, int kRank>
class Points {
 public:
  using V = Vec<T>;
  static constexpr int kCorners = 1 << kRank;
  static constexpr int64_t kCount = kLanes<V>, kSize = sizeof(T);

  Points(const Settings& settings, const Array& image, const Array& grid, int64_t sample,
         int64_t first)
      : count(std::min(kPoints, grid.size(1) - first)),
        corners(settings.is_nearest ? 1 : kCorners) {
    const char* data = grid.data + sample * grid.byte_stride(0) + first * grid.byte_stride(1);
    for (int64_t at = 0; at < count; at += kCount) {
      using Whole = WithLanes<int32_t, V>;
      Whole steps[kRank][2], outside[kRank][2];
      V shares[kRank][2];
      for (int dim = 0; dim < kRank; ++dim) {
        const T size = T(image.size(-1 - dim));
        const V given = load_spaced<V>(data + at * grid.byte_stride(1) + dim * grid.byte_stride(2),
                                       grid.byte_stride(1), std::min(kCount, count - at));
        V slope;
        const V place = place_of(settings, given, size, slope);
        const V below = settings.is_nearest ? rint(place) : floor(place);
        const V past = settings.is_nearest ? V{} : place - below;
        store(&slopes_[dim][at], slope), store(&pasts_[dim][at], past);
        shares[dim][0] = 1 - past, shares[dim][1] = past;
        for (int side = 0; side < 2; ++side) {
          const V whole = below + T(side);
          const auto fits = (whole >= 0) & (whole < size);
          steps[dim][side] =
              cast_lanes<int32_t>(fits ? whole : V{}) * int32_t(image.stride(-1 - dim));
          outside[dim][side] = ~cast_lanes<int32_t>(fits);
        }
      }
      for (int k = 0; k < corners; ++k) {
        Whole offset{}, is_outside{};
        V weight = splat<V>(1);
        unrolled<kRank>([&](int dim) {
          const int side = k >> dim & 1;
          offset += steps[dim][side], is_outside |= outside[dim][side], weight *= shares[dim][side];
        });
        store(&offsets[k][at], offset), store(&weights[k][at], weight);
        store(&inside[k][at], cast_lanes<Lane<Mask<V>>>(~is_outside));
      }
    }
  }

  // What corner k of a vector of points reads in one channel.
  RL_INLINE V values(const char* channel, int k, int64_t at) const {
    V found;
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) found[i] = read<T>(channel + offsets[k][at + i] * kSize);
    return V(Mask<V>(found) & load<Mask<V>>(&inside[k][at]));
  }

  // The slope of corner k's weight along `dim`.
  V slope(int k, int dim, int64_t at) const {
    V product = load<V>(&slopes_[dim][at]) * T(k >> dim & 1 ? 1 : -1);
    for (int other = 0; other < kRank; ++other) {
      const V past = load<V>(&pasts_[other][at]);
      if (other != dim) product *= k >> other & 1 ? past : 1 - past;
    }
    return product;
  }

  const int64_t count;
  const int corners;
  int32_t offsets[kCorners][kPoints];
  Lane<Mask<V>> inside[kCorners][kPoints];
  T weights[kCorners][kPoints];

 private:
  RL_INLINE static V place_of(const Settings& settings, V given, T size, V& slope) {
    constexpr T kFurthest = T(1e25);
    const T low = settings.aligns ? 0 : T(-0.5), span = size - settings.aligns;
    V place = (within(given, splat<V>(kFurthest)) + 1) * (span / 2) + low;
    slope = splat<V>(span / 2);
    if (settings.padding == Padding::Zeros) return place;
    if (settings.padding == Padding::Reflection && span > 0) {
      const V beyond = abs(place - low), turns = floor(beyond / span), rest = beyond - turns * span;
      const auto is_even = floor(turns / 2) * 2 == turns;
      slope = is_even == (place >= low) ? slope : -slope;
      place = (is_even ? rest : span - rest) + low;
    }
    slope = (place > 0) & (place < size - 1) ? slope : V{};
    return place > 0 ? at_most(place, splat<V>(size - 1)) : V{};
  }

  T pasts_[kRank][kPoints], slopes_[kRank][kPoints];
};

template <class T, int kRank>
class Sampler {
 public:
  // `image` is the input or its gradient, and `samples` the result or its gradient.
  Sampler(const Launch& launch, const Array& image, const Array& grid, const Array& samples)
      : settings_(launch),
        image_(image),
        grid_(grid),
        samples_(samples),
        channels_(image.size(1)) {}

  void sample() const {
    for_chunks([&](const Located& points, int64_t n, int64_t first) {
      if (image_.stride(1) == 1 && channels_ >= kCount) return sample_by_channels(points, n, first);
      for (int64_t c = 0; c < channels_; ++c) {
        const char* channel = channel_of(image_, n, c);
        char* results = channel_of(samples_, n, c) + first * kSize;
        for (int64_t at = 0; at < points.count; at += kCount) {
          V sum{};
          for (int k = 0; k < points.corners; ++k) {
            sum = multiply_add(points.values(channel, k, at), load<V>(&points.weights[k][at]), sum);
          }
          store_some(results + at * kSize, sum, points.count - at);
        }
      }
    });
  }

  // A task has its channels to itself, so the order of the sums is fixed.
  void spread() const {
    constexpr int64_t kChannels = 16;
    const int64_t groups = divide_up(channels_, kChannels);
    parallel_tasks(image_.size(0) * groups, [&](int64_t task) {
      const int64_t n = task / groups, begin = task % groups * kChannels;
      for (int64_t first = 0; first < grid_.size(1); first += kPoints) {
        Watch::poll();
        const Located points(settings_, image_, grid_, n, first);
        for (int64_t c = begin; c < std::min(begin + kChannels, channels_); ++c) {
          char* channel = channel_of(image_, n, c);
          const char* grads = channel_of(samples_, n, c) + first * kSize;
          for (int k = 0; k < points.corners; ++k) {
            for (int64_t i = 0; i < points.count; ++i) {
              char* total = channel + points.offsets[k][i] * kSize;
              const T share = points.weights[k][i] * read<T>(grads + i * kSize);
              write(total, read<T>(total) + (points.inside[k][i] ? share : 0));
            }
          }
        }
      }
    });
  }

  void find_slopes(const Array& result) const {
    for_chunks([&](const Located& points, int64_t n, int64_t first) {
      V dots[Located::kCorners][kPoints / kCount] = {};
      for (int64_t c = 0; c < channels_; ++c) {
        const char* channel = channel_of(image_, n, c);
        const char* grads = channel_of(samples_, n, c) + first * kSize;
        for (int64_t at = 0; at < points.count; at += kCount) {
          const V grad = load_some<V>(grads + at * kSize, points.count - at);
          for (int k = 0; k < points.corners; ++k) {
            dots[k][at / kCount] += points.values(channel, k, at) * grad;
          }
        }
      }
      for (int64_t at = 0; at < points.count; at += kCount) {
        for (int dim = 0; dim < kRank; ++dim) {
          V sum{};
          for (int k = 0; k < points.corners; ++k)
            sum += dots[k][at / kCount] * points.slope(k, dim, at);
          store_spaced(channel_of(result, n, first + at) + dim * kSize, kRank * kSize, sum,
                       std::min(kCount, points.count - at));
        }
      }
    });
  }

 private:
  using V = Vec<T>;
  using Located = Points<T, kRank>;
  static constexpr int64_t kCount = kLanes<V>, kSize = sizeof(T);

  static char* channel_of(const Array& array, int64_t sample, int64_t channel) {
    return array.data + (sample * array.strides[0] + channel * array.strides[1]) * kSize;
  }

  template <class Visit>
  void for_chunks(const Visit& visit) const {
    const int64_t chunks = divide_up(grid_.size(1), kPoints);
    const int64_t grain = kGrain / (kPoints * (channels_ + 4));
    parallel_for(image_.size(0) * chunks, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t n = task / chunks, first = task % chunks * kPoints;
        visit(Located(settings_, image_, grid_, n, first), n, first);
      }
    });
  }

  void sample_by_channels(const Located& points, int64_t n, int64_t first) const {
    const Buffer<T> pixels(points.count * channels_);
    for (int64_t i = 0; i < points.count; ++i) {
      for (int64_t next = 0; next < channels_; next += kCount) {
        const int64_t c = std::min(next, channels_ - kCount);
        const char* channel = channel_of(image_, n, c);
        V sum{};
        for (int k = 0; k < points.corners; ++k) {
          const auto value =
              load<Mask<V>>(channel + points.offsets[k][i] * kSize) & points.inside[k][i];
          sum = multiply_add(V(value), splat<V>(points.weights[k][i]), sum);
        }
        store(&pixels[i * channels_ + c], sum);
      }
    }
    copy_block(kSize, {channel_of(samples_, n, 0) + first * kSize, kSize, samples_.byte_stride(1)},
               {reinterpret_cast<char*>(pixels.data()), channels_ * kSize, kSize}, points.count,
               channels_);
  }

  const Settings settings_;
  const Array &image_, &grid_, &samples_;
  const int64_t channels_;
};

template <class Body>
void with_sampler(const Launch& launch, const Array& image, const Array& grid, const Array& samples,
                  const Body& body) {
  visit<float, double>(image.dtype, [&]<class T>() {
    if (image.ndim == 4) return body(Sampler<T, 2>(launch, image, grid, samples));
    body(Sampler<T, 3>(launch, image, grid, samples));
  });
}

// Arrays, all float32 or all float64, and none empty: the contiguous result (samples, channels,
// points); the input, with 2 or 3 dims of space that span under 2**31 elements; and the grid
// (samples, points, dims). Scalars: whether to take the nearest, the Padding, and align_corners.
RL_KERNEL(grid_sample) {
  const auto arrays = launch.arrays;
  with_sampler(launch, arrays[1], arrays[2], arrays[0],
               [](const auto& sampler) { sampler.sample(); });
}

// Arrays: the input's gradient, which is added to; the grid; the result's gradient.
RL_KERNEL(grid_spread) {
  const auto arrays = launch.arrays;
  with_sampler(launch, arrays[0], arrays[1], arrays[2],
               [](const auto& sampler) { sampler.spread(); });
}

// Arrays: the grid's gradient, contiguous; the input; the grid; the result's gradient.
RL_KERNEL(grid_slopes) {
  const auto arrays = launch.arrays;
  with_sampler(launch, arrays[1], arrays[2], arrays[3],
               [&](const auto& sampler) { sampler.find_slopes(arrays[0]); });
}

}  // namespace
}  // namespace rl::RL_ISA
