// 3x3 convolution by Winograd's method: a tile of 4x4 results takes 36 products for each pair of
// channels, not 144. Both factors are evaluated at six points along each dim, multiplied point by
// point, and interpolated. Lanes run along the channels.
#include <atomic>

#include "base/allocator.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

using V = Vec<float>;
constexpr int64_t kSize = sizeof(float), kCount = kLanes<V>, kPanel = kPanelColumns<float>;
constexpr int kSide = 4, kSpan = 6, kPoints = kSpan * kSpan;
constexpr int64_t kDepth = 64;            // channels in a block
constexpr int64_t kGroupTiles = 96;       // that share one transform of the weights
constexpr int64_t kChunkBytes = 4 << 20;  // of transformed input that is held at a time

// The points are 0, a, -a, b, -b and infinity. Those near 1 and each other's inverse round least.
constexpr float kA = 0.6875f, kB = 1.5f, kAA = kA * kA, kBB = kB * kB;
// What interpolation divides each point's product by.
constexpr float kOverZero = 1 / (kAA * kBB), kOverA = 1 / (2 * kAA * (kAA - kBB));
constexpr float kOverB = 1 / (2 * kBB * (kBB - kAA));

template <int kLength>
using Line = std::array<V, kLength>;

RL_INLINE V plus(V sum, float factor, V term) { return multiply_add(splat<V>(factor), term, sum); }

RL_INLINE Line<6> of_pixels(const Line<6>& d) {
  const V even_a = plus(d[4], -kBB, d[2]), odd_a = plus(d[3], -kBB, d[1]);
  const V even_b = plus(d[4], -kAA, d[2]), odd_b = plus(d[3], -kAA, d[1]);
  return {plus(plus(d[4], -kAA - kBB, d[2]), kAA * kBB, d[0]),
          plus(even_a, kA, odd_a),
          plus(even_a, -kA, odd_a),
          plus(even_b, kB, odd_b),
          plus(even_b, -kB, odd_b),
          plus(plus(d[5], -kAA - kBB, d[3]), kAA * kBB, d[1])};
}

RL_INLINE Line<6> of_taps(const Line<3>& g) {
  const V even_a = plus(g[0], kAA, g[2]), even_b = plus(g[0], kBB, g[2]);
  return {g[0],
          plus(even_a, kA, g[1]),
          plus(even_a, -kA, g[1]),
          plus(even_b, kB, g[1]),
          plus(even_b, -kB, g[1]),
          g[2]};
}

RL_INLINE Line<4> to_results(const Line<6>& m) {
  const V even_a = (m[1] + m[2]) * kOverA, odd_a = (m[1] - m[2]) * (kA * kOverA);
  const V even_b = (m[3] + m[4]) * kOverB, odd_b = (m[3] - m[4]) * (kB * kOverB);
  return {plus(even_a + even_b, kOverZero, m[0]), odd_a + odd_b, plus(even_a * kAA, kBB, even_b),
          plus(plus(m[5], kAA, odd_a), kBB, odd_b)};
}

// The transposes of the last two, for the gradient of the weights.

RL_INLINE Line<6> of_results(const Line<4>& y) {
  const V even_a = plus(y[0], kAA, y[2]) * kOverA, odd_a = plus(y[1], kAA, y[3]) * (kA * kOverA);
  const V even_b = plus(y[0], kBB, y[2]) * kOverB, odd_b = plus(y[1], kBB, y[3]) * (kB * kOverB);
  return {y[0] * kOverZero, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, y[3]};
}

RL_INLINE Line<3> to_taps(const Line<6>& m) {
  const V even_a = m[1] + m[2], even_b = m[3] + m[4];
  return {m[0] + even_a + even_b, plus((m[1] - m[2]) * kA, kB, m[3] - m[4]),
          plus(plus(m[5], kAA, even_a), kBB, even_b)};
}

// Applies `kLine` along both dims of a square of vectors, and hands each result to `put`.
template <int kFrom, auto kLine, class Put>
RL_INLINE void transform(Block from, const Put& put) {
  constexpr int kTo = std::tuple_size_v<decltype(kLine(Line<kFrom>{}))>;
  Line<kFrom> halfway[kTo];
  unrolled<kFrom>([&](int row) {
    Line<kFrom> line;
    unrolled<kFrom>([&](int column) { line[column] = load<V>(block_at(from, row, column).data); });
    const Line<kTo> done = kLine(line);
    unrolled<kTo>([&](int column) { halfway[column][row] = done[column]; });
  });
  unrolled<kTo>([&](int column) {
    const Line<kTo> done = kLine(halfway[column]);
    unrolled<kTo>([&](int row) { put(row, column, done[row]); });
  });
}

// For each point, a dense matrix. They are a cache line further apart, so as to fall in other sets.
class Matrices {
 public:
  Matrices(int64_t count, int64_t rows, int64_t columns)
      : pitch_(columns * kSize),
        apart_(round_up(rows * pitch_, 128) + 64),
        space_(count * kPoints * apart_) {}

  Block at(int64_t index, int point) const {
    return {&space_[(index * kPoints + point) * apart_], kSize, pitch_};
  }
  // The same element of each, as a square.
  Block across(int64_t index, int64_t row, int64_t column) const {
    return {block_at(at(index, 0), row, column).data, apart_, kSpan * apart_};
  }

 private:
  const int64_t pitch_, apart_;
  const Scratch<char> space_;
};

// The pixels of one row of an image, as a matrix with a column for each channel from `channel` on.
Block row_of(const Array& images, int64_t image, int64_t channel, int64_t y) {
  char* first = images.data + image * images.byte_stride(0) + channel * images.byte_stride(1);
  return {first + y * images.byte_stride(2), images.byte_stride(1), images.byte_stride(3)};
}

// The tiles that cover a batch of results. A strip is one row of them.
struct Tiling {
  explicit Tiling(const Array& results)
      : across(divide_up(results.size(3), kSide)),
        down(divide_up(results.size(2), kSide)),
        strips(results.size(0) * down),
        group(divide_up(strips, divide_up(strips, std::max<int64_t>(kGroupTiles / across, 1)))) {}

  // How many strips to transform at a time: some whole groups.
  int64_t chunk_for(int64_t channels) const {
    const int64_t groups = kChunkBytes / (group * across * kPoints * channels * kSize);
    return std::min(strips, group * std::max<int64_t>(groups, 1));
  }

  // Transforms the windows of kFrom pixels in `count` strips, a block of channels to a matrix.
  template <int kFrom, auto kLine>
  void spread(const Matrices& to, const Array& images, int64_t first, int64_t count, int64_t top,
              int64_t left) const {
    const int64_t blocks = divide_up(images.size(1), kDepth),
                  width = across * kSide + kFrom - kSide;
    parallel_tasks(count * blocks, [&](int64_t task) {
      const int64_t strip = task / blocks, block = task % blocks;
      const int64_t channels = std::min(kDepth, images.size(1) - block * kDepth);
      const int64_t pixel = round_up(channels, kCount) * kSize, line = width * pixel;
      const int64_t inside = std::clamp<int64_t>(width - left, 0, images.size(3));
      const Scratch<char> pixels(kFrom * line);
      for (int row = 0; row < kFrom; ++row) {
        const int64_t y = (first + strip) % down * kSide + row - top;
        char* start = &pixels[row * line];
        if (y < 0 || y >= images.size(2) || inside == 0 || channels % kCount) {
          std::memset(start, 0, line);
        } else {
          std::memset(start, 0, left * pixel);
          std::memset(start + (left + inside) * pixel, 0, line - (left + inside) * pixel);
        }
        if (y < 0 || y >= images.size(2) || inside == 0) continue;
        copy_block(kSize, {start + left * pixel, kSize, pixel},
                   row_of(images, (first + strip) / down, block * kDepth, y), channels, inside);
      }
      for (int64_t tile = 0; tile < across; ++tile) {
        for (int64_t channel = 0; channel < channels; channel += kCount) {
          const Block points = to.across(block, strip * across + tile, channel);
          transform<kFrom, kLine>({&pixels[tile * kSide * pixel + channel * kSize], pixel, line},
                                  [&](int row, int column, V value) {
                                    store(block_at(points, row, column).data, value);
                                  });
        }
      }
    });
  }

  const int64_t across, down, strips, group;
};

// Notes whether all that it is shown is finite.
struct Finiteness {
  void see(V values) { zeros += values - values; }
  void report(std::atomic<bool>& is_finite) const {
    if (any(zeros != 0)) is_finite = false;
  }
  V zeros{};
};

class Convolution {
 public:
  explicit Convolution(const Launch& launch)
      : result_(launch.arrays[0]),
        input_(launch.arrays[2]),
        weight_(launch.arrays[3]),
        bias_(launch.arrays.size() > 4 ? &launch.arrays[4] : nullptr),
        tiling_(result_),
        chunk_(tiling_.chunk_for(input_.size(1))),
        blocks_(divide_up(input_.size(1), kDepth)),
        inputs_(blocks_, chunk_ * tiling_.across,
                std::min(kDepth, round_up(input_.size(1), kCount))) {}

  bool run(int64_t top, int64_t left) {
    const int64_t panels = divide_up(result_.size(1), kPanel), group = tiling_.group;
    for (int64_t first = 0; first < tiling_.strips; first += chunk_) {
      const int64_t count = std::min(chunk_, tiling_.strips - first);
      tiling_.spread<kSpan, of_pixels>(inputs_, input_, first, count, top, left);
      parallel_tasks(divide_up(count, group) * panels, [&](int64_t task) {
        const int64_t strip = task / panels * group, channel = task % panels * kPanel;
        const Part part{strip, std::min(group, count - strip), channel,
                        std::min(kPanel, result_.size(1) - channel)};
        const Matrices sums(1, part.strips * tiling_.across, kPanel);
        multiply(sums, part);
        interpolate(sums, part, first);
      });
    }
    return is_finite_;
  }

 private:
  struct Part {
    int64_t strip, strips, channel, channels;  // of the chunk, and of the result
    int64_t width() const { return round_up(channels, kCount); }
  };

  // For each input channel from `first` on, nine rows of a panel.
  void gather_taps(char* taps, const Part& part, int64_t first, int64_t depth) const {
    constexpr int64_t kPitch = kPanel * kSize;
    char* corner =
        weight_.data + part.channel * weight_.byte_stride(0) + first * weight_.byte_stride(1);
    if (weight_.stride(1) == 9 && weight_.stride(2) == 3 && weight_.stride(3) == 1) {
      const Block from{corner, weight_.byte_stride(0), kSize};
      return copy_block(kSize, {taps, kSize, kPitch}, from, part.channels, 9 * depth);
    }
    for (int tap = 0; tap < 9; ++tap) {
      const Block from{corner + tap / 3 * weight_.byte_stride(2) + tap % 3 * weight_.byte_stride(3),
                       weight_.byte_stride(0), weight_.byte_stride(1)};
      copy_block(kSize, {taps + tap * kPitch, kSize, 9 * kPitch}, from, part.channels, depth);
    }
  }

  void multiply(const Matrices& sums, const Part& part) const {
    constexpr int64_t kPitch = kPanel * kSize;
    const Matrices weights(1, kDepth, kPanel);
    const Scratch<char> taps(kDepth * 9 * kPitch);
    if (part.channels % kCount) std::memset(taps.data(), 0, kDepth * 9 * kPitch);
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t depth = std::min(kDepth, input_.size(1) - block * kDepth);
      gather_taps(taps.data(), part, block * kDepth, depth);
      for (int64_t channel = 0; channel < depth; ++channel) {
        for (int64_t lane = 0; lane < part.channels; lane += kCount) {
          const Block points = weights.across(0, channel, lane);
          transform<3, of_taps>({&taps[channel * 9 * kPitch + lane * kSize], kPitch, 3 * kPitch},
                                [&](int row, int column, V value) {
                                  store(block_at(points, row, column).data, value);
                                });
        }
      }
      for (int point = 0; point < kPoints; ++point) {
        const Block tiles = block_at(inputs_.at(block, point), part.strip * tiling_.across, 0);
        multiply_block<float>({sums.at(0, point), tiles, weights.at(0, point),
                               part.strips * tiling_.across, part.width(), depth, block > 0},
                              false);
      }
    }
  }

  void interpolate(const Matrices& sums, const Part& part, int64_t first) {
    constexpr int64_t kPixel = kPanel * kSize;
    const int64_t line = tiling_.across * kSide * kPixel;
    const Scratch<char> pixels(kSide * line);
    char bias[kPixel] = {};
    if (bias_) {
      const Block from{bias_->data + part.channel * bias_->byte_stride(0), bias_->byte_stride(0),
                       0};
      copy_block(kSize, {bias, kSize, 0}, from, part.channels, 1);
    }
    Finiteness finiteness;
    for (int64_t strip = 0; strip < part.strips; ++strip) {
      for (int64_t tile = 0; tile < tiling_.across; ++tile) {
        for (int64_t lane = 0; lane < part.channels; lane += kCount) {
          const Block to{&pixels[tile * kSide * kPixel + lane * kSize], kPixel, line};
          const V addend = load<V>(bias + lane * kSize);
          transform<kSpan, to_results>(sums.across(0, strip * tiling_.across + tile, lane),
                                       [&](int row, int column, V value) {
                                         finiteness.see(value);
                                         store(block_at(to, row, column).data, value + addend);
                                       });
        }
      }
      const int64_t place = first + part.strip + strip, top = place % tiling_.down * kSide;
      for (int64_t y = top; y < std::min(top + kSide, result_.size(2)); ++y) {
        const Block to = row_of(result_, place / tiling_.down, part.channel, y);
        const Block from{&pixels[(y - top) * line], kSize, kPixel};
        if (to.step == kSize) {
          copy_block(kSize, to, from, part.channels, result_.size(3));
        } else {
          copy_block(kSize, transposed(to), transposed(from), result_.size(3), part.channels);
        }
      }
    }
    finiteness.report(is_finite_);
  }

  const Array &result_, &input_, &weight_, *bias_;
  const Tiling tiling_;
  const int64_t chunk_, blocks_;
  const Matrices inputs_;
  std::atomic<bool> is_finite_ = true;
};

bool correlate(const Array& result, const Array& input, const Array& output, int64_t top,
               int64_t left) {
  const Tiling tiling(output);
  const int64_t ins = input.size(1), outs = output.size(1), chunk = tiling.chunk_for(ins + outs);
  const int64_t in_blocks = divide_up(ins, kDepth), out_blocks = divide_up(outs, kDepth);
  const int64_t in_width = std::min(kDepth, round_up(ins, kCount));
  const int64_t out_width = std::min(kDepth, round_up(outs, kCount));
  const Matrices inputs(in_blocks, chunk * tiling.across, in_width);
  const Matrices outputs(out_blocks, chunk * tiling.across, out_width);
  const Matrices sums(in_blocks * out_blocks, in_width, out_width);
  const auto rows_of = [&](int64_t pair) {
    return std::min(kDepth, ins - pair / out_blocks * kDepth);
  };
  const auto columns_of = [&](int64_t pair) {
    return std::min(kDepth, outs - pair % out_blocks * kDepth);
  };
  for (int64_t first = 0; first < tiling.strips; first += chunk) {
    const int64_t count = std::min(chunk, tiling.strips - first), tiles = count * tiling.across;
    tiling.spread<kSpan, of_pixels>(inputs, input, first, count, top, left);
    tiling.spread<kSide, of_results>(outputs, output, first, count, 0, 0);
    parallel_tasks(kPoints * in_blocks * out_blocks, [&](int64_t task) {
      const int64_t pair = task % (in_blocks * out_blocks), point = task / (in_blocks * out_blocks);
      for (int64_t tile = 0; tile < tiles; tile += kGroupTiles) {
        multiply_block<float>({sums.at(pair, point),
                               transposed(block_at(inputs.at(pair / out_blocks, point), tile, 0)),
                               block_at(outputs.at(pair % out_blocks, point), tile, 0),
                               rows_of(pair), round_up(columns_of(pair), kCount),
                               std::min(kGroupTiles, tiles - tile), first + tile > 0},
                              false);
      }
    });
  }
  std::atomic<bool> is_finite = true;
  parallel_tasks(in_blocks * out_blocks, [&](int64_t pair) {
    constexpr int64_t kPitch = sizeof(V);
    char taps[kDepth * 9 * kPitch];
    Finiteness finiteness;
    for (int64_t lane = 0; lane < columns_of(pair); lane += kCount) {
      for (int64_t channel = 0; channel < rows_of(pair); ++channel) {
        transform<kSpan, to_taps>(sums.across(pair, channel, lane),
                                  [&](int row, int column, V value) {
                                    finiteness.see(value);
                                    store(taps + (channel * 9 + row * 3 + column) * kPitch, value);
                                  });
      }
      const Block filters{result.data, result.byte_stride(1), result.byte_stride(0)};
      char* corner =
          block_at(filters, pair % out_blocks * kDepth + lane, pair / out_blocks * kDepth).data;
      copy_block(kSize, {corner, kSize, filters.pitch}, {taps, kPitch, kSize}, 9 * rows_of(pair),
                 std::min(kCount, columns_of(pair) - lane));
    }
    finiteness.report(is_finite);
  });
  return is_finite;
}

// A value that is not finite would spoil its whole tile, so both kernels say in a bool whether all
// of theirs are. The other arrays are of float32, and none is empty. The scalars are the margins
// above and to the left, from 0 to 2.

// Arrays: the result, that flag, the input, the weight (out, in, 3, 3), and perhaps a bias.
RL_KERNEL(winograd_convolve) {
  write(launch.arrays[1].data, Convolution(launch).run(launch.integer(0), launch.integer(1)));
}

// Arrays: the weight's gradient, which is contiguous; that flag; the input; the output's gradient.
RL_KERNEL(winograd_correlate) {
  const auto arrays = launch.arrays;
  write(arrays[1].data,
        correlate(arrays[0], arrays[2], arrays[3], launch.integer(0), launch.integer(1)));
}

}  // namespace
}  // namespace rl::RL_ISA
