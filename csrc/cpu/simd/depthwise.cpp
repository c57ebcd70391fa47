// Convolution of each channel by itself. The lanes are channels, whatever the layout: the rows that
// a window covers are staged with a block of channels innermost, and with zeros around them.
#include <vector>

#include "base/allocator.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kPixel = 2 * kVectorBytes;  // the bytes of a block of channels
constexpr int kAbreast = 8;                   // windows whose sums are in flight
constexpr int64_t kMostColumns = 128;         // of windows in a part
constexpr int64_t kBandBytes = 1 << 17;       // of all the channels of a part's rows
constexpr int64_t kTaskWork = 1 << 18;        // multiply-adds that repay a task

// The input counts as having `spacing` - 1 zeros between its elements.
struct Axis {
  int64_t size, taps, stride, padding, dilation, spacing;

  int64_t place(int64_t window, int64_t tap) const {
    return window * stride - padding + tap * dilation;
  }
  int64_t span() const { return (taps - 1) * dilation + 1; }
};

// Some windows of one sample, in one block of channels.
struct Part {
  int64_t index, sample, channel, channels, row, rows, column, columns;
};

template <class T>
class Depthwise {
 public:
  // `windows` has an element for each, and the last two dims of `filters` are the taps.
  Depthwise(const Launch& launch, const Array& input, const Array& windows, const Array& filters)
      : input_(input), windows_(windows), filters_(filters) {
    for (int i = 0; i < 2; ++i) {
      (i ? across_ : down_) =
          Axis{input.size(2 + i),     filters.size(1 + i),   launch.integer(i),
               launch.integer(2 + i), launch.integer(4 + i), launch.integer(6 + i)};
    }
    blocks_ = divide_up(input.size(1), kChannels);
    columns_ = std::min(round_up(windows.size(3), kAbreast), kMostColumns);
    // Where the channels are innermost, the next block finds these rows still in the cache.
    const int64_t row_bytes = columns_ * (input.stride(1) == 1 ? blocks_ : 1) * kPixel;
    const int64_t most_rows = std::max(kBandBytes / row_bytes, 4 * down_.span());
    bands_ = divide_up(windows.size(2), most_rows);
    rows_ = divide_up(windows.size(2), bands_);
    strips_ = divide_up(windows.size(3), columns_);
  }

  void convolve(const Array* bias) const {
    for_parts([&](const Part& part, Stage& stage) {
      const Buffer<char> weights((taps() + 1) * kPixel);
      char* const biases = weights.data() + taps() * kPixel;
      std::memset(weights.data(), 0, (taps() + 1) * kPixel);
      for (int64_t i = 0; i < down_.taps; ++i) {
        copy_block(kSize, {&weights[i * across_.taps * kPixel], kSize, kPixel},
                   filter_row(part.channel, i), part.channels, across_.taps);
      }
      if (bias) {
        const Block from{bias->data + part.channel * bias->byte_stride(0), bias->byte_stride(0), 0};
        copy_block(kSize, {biases, kSize, 0}, from, part.channels, 1);
      }
      for (int64_t row = part.row; row < part.row + part.rows; ++row) {
        stage.cover(row);
        const Block result = pixels_of(windows_, part, row, part.column);
        const bool is_direct = is_whole(result, part);
        const Block to = is_direct ? result : Block{stage.spare_row(), kSize, kPixel};
        const auto sum = across_.stride == 1   ? &Depthwise::sum_row<1>
                         : across_.stride == 2 ? &Depthwise::sum_row<2>
                                               : &Depthwise::sum_row<0>;
        (this->*sum)(to, part.columns, stage.lines(), weights.data(), biases);
        if (!is_direct) copy_block(kSize, result, to, part.channels, part.columns);
      }
    });
  }

  void correlate() const {
    const int64_t area = taps() * kChannels, parts = part_count();
    const Scratch<T> partials(parts * area);
    for_parts([&](const Part& part, Stage& stage) {
      char* sums = reinterpret_cast<char*>(&partials[part.index * area]);
      std::memset(sums, 0, area * kSize);
      for (int64_t row = part.row; row < part.row + part.rows; ++row) {
        stage.cover(row);
        take_pixels(stage.spare_row(), kPixel, pixels_of(windows_, part, row, part.column), part,
                    part.columns);
        for (int64_t i = 0; i < down_.taps; ++i) {
          for (int64_t j = 0; stage.lines()[i] && j < across_.taps; j += 4) {
            constexpr std::array kByTaps{&Depthwise::add_row<1>, &Depthwise::add_row<2>,
                                         &Depthwise::add_row<3>, &Depthwise::add_row<4>};
            (this->*kByTaps[std::min<int64_t>(across_.taps - j, 4) - 1])(
                sums + (i * across_.taps + j) * kPixel,
                stage.lines()[i] + j * across_.dilation * kPixel, stage.spare_row(), part.columns);
          }
        }
      }
    });
    parallel_for(blocks_, kGrain * blocks_ / (parts * area), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) store_totals(block, partials.data());
    });
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kSize = sizeof(T), kChannels = kPixel / kSize;

  // Holds the input's rows while windows cover them.
  class Stage {
   public:
    explicit Stage(const Depthwise& owner)
        : owner_(owner),
          width_((owner.columns_ - 1) * owner.across_.stride + owner.across_.span()),
          held_(divide_up(owner.down_.span(), owner.down_.spacing)),
          lines_(owner.down_.taps),
          space_((held_.size() * width_ + owner.columns_) * kPixel) {}

    void begin(const Part& part) {
      // The zeros stay for as long as the input lands in the same places.
      if (part.column != part_.column || part.channels < part_.channels) {
        std::memset(space_.data(), 0, (held_.size() * width_ + owner_.columns_) * kPixel);
      }
      part_ = part;
      std::ranges::fill(held_, -1);
    }

    void cover(int64_t window) {
      Watch::poll();
      const Axis& down = owner_.down_;
      for (int64_t tap = 0; tap < down.taps; ++tap) {
        const int64_t place = down.place(window, tap), row = place / down.spacing;
        const bool is_real = place >= 0 && row * down.spacing == place && row < down.size;
        lines_[tap] = is_real ? line_of(row) : nullptr;
      }
    }

    // For each row of taps, where its first window starts. Null for a row of zeros.
    const char* const* lines() const { return lines_.data(); }
    char* spare_row() const { return &space_[held_.size() * width_ * kPixel]; }

   private:
    const char* line_of(int64_t row) {
      const int64_t slot = row % int64_t(held_.size());
      char* line = &space_[slot * width_ * kPixel];
      if (std::exchange(held_[slot], row) == row) return line;
      const Axis& across = owner_.across_;
      const int64_t start = across.place(part_.column, 0);
      const int64_t first = divide_up(std::max<int64_t>(start, 0), across.spacing);
      const int64_t last = std::min(divide_up(start + width_, across.spacing), across.size);
      if (first < last) {
        take_pixels(line + (first * across.spacing - start) * kPixel, across.spacing * kPixel,
                    pixels_of(owner_.input_, part_, row, first), part_, last - first);
      }
      return line;
    }

    const Depthwise& owner_;
    const int64_t width_;
    std::vector<int64_t> held_;
    std::vector<const char*> lines_;
    const Scratch<char> space_;
    Part part_{0, 0, 0, 0, 0, 0, -1, 0};
  };

  int64_t taps() const { return down_.taps * across_.taps; }
  int64_t part_count() const { return input_.size(0) * strips_ * bands_ * blocks_; }

  template <class Visit>
  void for_parts(const Visit& visit) const {
    const int64_t repaid = kTaskWork / (rows_ * columns_ * kChannels * taps());
    const int64_t grain = std::max<int64_t>(repaid, input_.stride(1) == 1 ? 4 : 1);
    parallel_for(part_count(), grain, [&](int64_t begin, int64_t end) {
      Stage stage(*this);
      for (int64_t index = begin; index < end; ++index) {
        const int64_t channel = index % blocks_ * kChannels, rest = index / blocks_;
        const int64_t row = rest % bands_ * rows_, column = rest / bands_ % strips_ * columns_;
        const Part part{index,   rest / bands_ / strips_,
                        channel, std::min(kChannels, input_.size(1) - channel),
                        row,     std::min(rows_, windows_.size(2) - row),
                        column,  std::min(columns_, windows_.size(3) - column)};
        stage.begin(part);
        visit(part, stage);
      }
    });
  }

  // Blocks with a column for each channel.
  static Block pixels_of(const Array& array, const Part& part, int64_t row, int64_t column) {
    const int64_t* steps = array.strides;
    const int64_t offset =
        part.sample * steps[0] + part.channel * steps[1] + row * steps[2] + column * steps[3];
    return {array.data + offset * kSize, steps[1] * kSize, steps[3] * kSize};
  }
  Block filter_row(int64_t channel, int64_t row) const {
    const int64_t* steps = filters_.strides;
    return {filters_.data + (channel * steps[0] + row * steps[1]) * kSize, steps[0] * kSize,
            steps[2] * kSize};
  }

  static bool is_whole(const Block& pixels, const Part& part) {
    return pixels.step == kSize && part.channels == kChannels;
  }

  static void take_pixels(char* to, int64_t pitch, Block from, const Part& part, int64_t count) {
    if (!is_whole(from, part))
      return copy_block(kSize, {to, kSize, pitch}, from, part.channels, count);
    for (; count > 0; --count, to += pitch, from.data += from.pitch) {
      store(to, load<V>(from.data));
      store(to + sizeof(V), load<V>(from.data + sizeof(V)));
    }
  }

  // A kStride of 0 stands for any.
  template <int kStride>
  void sum_row(Block to, int64_t columns, const char* const* lines, const char* weights,
               const char* biases) const {
    const int64_t step = (kStride ? kStride : across_.stride) * kPixel;
    const int64_t gap = across_.dilation * kPixel, height = down_.taps, width = across_.taps;
    for (int64_t column = 0; column < columns; column += kAbreast) {
      for (int64_t half = 0; half < kPixel; half += sizeof(V)) {
        V sums[kAbreast];
        unrolled<kAbreast>([&](int k) { sums[k] = load<V>(biases + half); });
        for (int64_t i = 0; i < height; ++i) {
          if (!lines[i]) continue;
          const char* source = lines[i] + column * step + half;
          const char* factor = weights + i * width * kPixel + half;
          for (int64_t left = width; left > 0; --left, source += gap, factor += kPixel) {
            const V weight = load<V>(factor);
            unrolled<kAbreast>([&](int k) {
              sums[k] = multiply_add(load<V>(source + k * step), weight, sums[k]);
            });
          }
        }
        unrolled<kAbreast>([&](int k) {
          if (column + k < columns) store(to.data + (column + k) * to.pitch + half, sums[k]);
        });
      }
    }
  }

  template <int kTaps>
  void add_row(char* totals, const char* line, const char* factors, int64_t columns) const {
    const int64_t step = across_.stride * kPixel, gap = across_.dilation * kPixel;
    V sums[2 * kTaps] = {};
    for (; columns > 0; --columns, line += step, factors += kPixel) {
      unrolled<2 * kTaps>([&](int k) {
        const int64_t half = k % 2 * sizeof(V);
        sums[k] =
            multiply_add(load<V>(line + k / 2 * gap + half), load<V>(factors + half), sums[k]);
      });
    }
    unrolled<2 * kTaps>(
        [&](int k) { store(totals + k * sizeof(V), load<V>(totals + k * sizeof(V)) + sums[k]); });
  }

  void store_totals(int64_t block, const T* partials) const {
    const int64_t area = taps() * kChannels, channel = block * kChannels;
    std::vector<double> totals(area);
    for (int64_t part = block; part < part_count(); part += blocks_) {
      for (int64_t i = 0; i < area; ++i) totals[i] += partials[part * area + i];
    }
    for (int64_t tap = 0; tap < taps(); ++tap) {
      const Block to = block_at(filter_row(channel, tap / across_.taps), tap % across_.taps, 0);
      for (int64_t i = 0; i < std::min(kChannels, input_.size(1) - channel); ++i) {
        write(to.data + i * to.step, T(totals[tap * kChannels + i]));
      }
    }
  }

  const Array &input_, &windows_, &filters_;
  Axis down_, across_;
  int64_t blocks_, bands_, strips_, rows_, columns_;
};

// Arrays, all float32 or all float64, and none empty: the result and the input (samples, channels,
// height, width), the filters (channels, height, width), and perhaps a bias. Scalars: the strides,
// paddings, dilations and spacings, two of each.
RL_KERNEL(depthwise_convolve) {
  const auto arrays = launch.arrays;
  visit<float, double>(arrays[0].dtype, [&]<class T>() {
    Depthwise<T>(launch, arrays[1], arrays[0], arrays[2])
        .convolve(arrays.size() > 3 ? &arrays[3] : nullptr);
  });
}

// The same, for the filters' gradient, from the input and the result's gradient.
RL_KERNEL(depthwise_correlate) {
  const auto arrays = launch.arrays;
  visit<float, double>(arrays[0].dtype, [&]<class T>() {
    Depthwise<T>(launch, arrays[1], arrays[2], arrays[0]).correlate();
  });
}

}  // namespace
}  // namespace rl::RL_ISA
