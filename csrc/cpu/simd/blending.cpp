// Resizing, averaging and padding: along each of two dims, a new line is a weighted sum of a few
// old ones. Lanes run along the lines. Where those are too short, as in a planar image's columns, a
// band of rows is transposed, and the lanes run down it.
#include <bit>
#include <vector>

#include "base/allocator.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kBandBytes = 1 << 16;  // between the two passes
constexpr int64_t kTurnedRows = 32;

// Bytes are summed in fixed point, and rounded after each pass.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, int32_t, T>;

template <class T>
class Table {
 public:
  struct Tap {
    int64_t place;
    Sum<T> weight;
  };

  // The arrays are as the kernel takes them. Without places, each line stays as it is.
  Table(const Array* arrays, int64_t old_count, int64_t new_count, bool transposes) {
    const Array &places = arrays[0], &weights = arrays[1], &divisors = arrays[2];
    if (places.numel() == 0) return;
    const int64_t count = places.size(1), limit = transposes ? new_count : old_count;
    const auto for_taps = [&](const auto& visit) {
      for (int64_t line = 0; line < count; ++line) {
        for (int64_t at = line; at < places.numel(); at += count) {
          const int64_t place = read<int64_t>(places.data + at * 8);
          if (place >= limit) fail(ErrorKind::Index, "the place ", place, " is past ", limit);
          if (place >= 0) transposes ? visit(place, line, at) : visit(line, place, at);
        }
      }
    };
    const auto number = [](const Array& array, int64_t at) {
      return read<Sum<T>>(array.data + at * sizeof(Sum<T>));
    };
    starts_.resize(new_count + 2);
    for_taps([&](int64_t line, int64_t, int64_t) { ++starts_[line + 2]; });
    for (int64_t i = 2; i < new_count + 2; ++i) starts_[i] += starts_[i - 1];
    taps_.resize(starts_.back());
    const bool divides = divisors.numel() > 0;
    for_taps([&](int64_t line, int64_t place, int64_t at) {
      const Sum<T> weight = number(weights, at);
      taps_[starts_[line + 1]++] = {
          place, transposes && divides ? weight / number(divisors, place) : weight};
    });
    for (int64_t line = 0; divides && !transposes && line < count; ++line) {
      divisors_.push_back(number(divisors, line));
    }
  }

  bool changes() const { return !starts_.empty(); }
  // Whether each new line is a copy of an old one.
  bool selects() const {
    for (size_t line = 0; line + 2 < starts_.size(); ++line) {
      if (starts_[line + 1] != int64_t(line + 1) || taps_[line].weight != 1) return false;
    }
    return divisors_.empty();
  }
  int64_t source_of(int64_t line) const { return changes() ? taps_[line].place : line; }
  std::span<const Tap> taps_of(int64_t first, int64_t last) const {
    return {taps_.data() + starts_[first], taps_.data() + starts_[last]};
  }

  // New lines [first, last) of `length` elements. `from` is where old line 0 is, or would be.
  void apply(char* to, const char* from, int64_t first, int64_t last, int64_t length) const {
    const auto with = [&]<bool kDivides>() {
      const int64_t pitch = length * sizeof(T);
      for (int64_t line = first; line < last; ++line, to += pitch) {
        const Line<kDivides> one{to, from, pitch, taps_of(line, line + 1),
                                 kDivides ? divisors_[line] : Sum<T>(1)};
        int64_t at = 0;
        for (; at + 4 * kCount <= length; at += 4 * kCount) one.template blend<V, 4>(at);
        for (; length >= kCount && at < length; at += kCount) {
          one.template blend<V, 1>(std::min(at, length - kCount));
        }
        for (; at < length; ++at) one.template blend<Sum<T>, 1>(at);
      }
    };
    divisors_.empty() ? with.template operator()<false>() : with.template operator()<true>();
  }

 private:
  using V = Vec<Sum<T>>;
  static constexpr int64_t kCount = kLanes<V>;

  template <bool kDivides>
  struct Line {
    char* to;
    const char* from;
    int64_t pitch;
    std::span<const Tap> taps;
    Sum<T> divisor;

    template <class U, int kVectors>
    RL_INLINE void blend(int64_t first) const {
      constexpr int64_t kBytes = kLanes<U> * sizeof(T);
      U sums[kVectors];
      // Nothing changes by adding -0.0, not even the sign of a zero.
      unrolled<kVectors>([&](int i) { sums[i] = taps.empty() ? U{} : -U{}; });
      for (const Tap& tap : taps) {
        const char* source = from + tap.place * pitch + first * sizeof(T);
        const U weight = splat<U>(tap.weight);
        unrolled<kVectors>(
            [&](int i) { sums[i] = multiply_add(fetch<U>(source + i * kBytes), weight, sums[i]); });
      }
      unrolled<kVectors>([&](int i) { put(to + first * sizeof(T) + i * kBytes, sums[i]); });
    }

    template <class U>
    RL_INLINE static U fetch(const char* source) {
#if defined(__AVX2__) && !defined(__AVX512F__)
      if constexpr (std::is_integral_v<T> && Vector<U>) {
        return U(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read<int64_t>(source))));
      }
#endif
      if constexpr (std::is_integral_v<T>) {
        return cast_lanes<int32_t>(cast_lanes<uint16_t>(load<WithLanes<T, U>>(source)));
      } else {
        return load<U>(source);
      }
    }

    template <class U>
    RL_INLINE void put(char* target, U sums) const {
      if constexpr (std::is_integral_v<T>) {
        sums = (sums + divisor / 2) >> std::countr_zero(unsigned(divisor));
        sums = sums < 0 ? U{} : sums > 255 ? splat<U>(255) : sums;
        store(target, cast_lanes<T>(cast_lanes<uint16_t>(sums)));
      } else {
        store(target, kDivides ? sums / divisor : sums);
      }
    }
  };

  std::vector<int64_t> starts_;
  std::vector<Tap> taps_;
  std::vector<Sum<T>> divisors_;
};

template <class T>
class Blend {
 public:
  explicit Blend(const Launch& launch)
      : result_(launch.arrays[0]),
        input_(launch.arrays[1]),
        inner_(input_.size(3)),
        old_row_(input_.size(2) * inner_),
        new_row_(result_.size(2) * inner_),
        down_(&launch.arrays[2], input_.size(1), result_.size(1), launch.flag(0)),
        across_(&launch.arrays[5], input_.size(2), result_.size(2), launch.flag(0)) {}

  void run() const {
    if (down_.selects() && across_.selects()) return select();
    const int64_t planes = input_.size(0), height = result_.size(1), old_height = input_.size(1);
    // The pass across costs more, so it goes where there are fewer rows.
    const bool starts_across = std::is_integral_v<T> || 2 * height > 3 * old_height;
    const int64_t row_bytes = std::max(old_row_, new_row_) * kSize;
    int64_t rows = std::max(kBandBytes / row_bytes, inner_ < kLanes<Vec<Sum<T>>> ? kTurnedRows : 1);
    if (starts_across) rows = std::max(rows, 8 * divide_up(height, old_height));
    const int64_t bands = divide_up(height, rows),
                  together =
                      std::max<int64_t>(rows / std::max(height, starts_across ? old_height : 0), 1);
    rows = divide_up(height, bands);
    parallel_tasks(divide_up(planes, together) * bands, [&](int64_t task) {
      const int64_t plane = task / bands * together, first = task % bands * rows;
      const Part part{plane, std::min(together, planes - plane), first,
                      std::min(first + rows, height)};
      if (part.first >= part.last) return;
      char* to = result_.data + (plane * height + first) * new_row_ * kSize;
      const char* from = input_.data + plane * old_height * old_row_ * kSize;
      if (!across_.changes()) return pass_down(to, from, part, old_height, old_row_);
      if (!down_.changes()) return pass_across(to, from + first * old_row_ * kSize, part.rows());
      starts_across ? across_then_down(to, from, part) : down_then_across(to, from, part);
    });
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  // Rows [first, last) of one plane of the result, or all those of several.
  struct Part {
    int64_t plane, planes, first, last;
    int64_t rows() const { return planes * (last - first); }
  };

  // Copies runs of neighbouring elements, as in padding; or single ones, where runs are short.
  void select() const {
    struct Run {
      int64_t from, bytes;
    };
    std::vector<Run> runs;
    const int64_t pixel = inner_ * kSize, width = result_.size(2), height = result_.size(1);
    for (int64_t x = 0; x < width; ++x) {
      const int64_t from = across_.source_of(x) * pixel;
      const bool continues = x > 0 && runs.back().from + runs.back().bytes == from;
      continues ? void(runs.back().bytes += pixel) : runs.push_back({from, pixel});
    }
    const bool is_scattered = inner_ == 1 && 4 * std::ssize(runs) > width;
    const int64_t old_pitch = old_row_ * kSize, pitch = new_row_ * kSize,
                  old_height = input_.size(1);
    parallel_for(input_.size(0) * height, 2 * kGrain / new_row_, [&](int64_t begin, int64_t end) {
      const char *plane = input_.data + begin / height * old_height * old_pitch, *last = nullptr;
      char* to = result_.data + begin * pitch;
      for (int64_t y = begin % height; begin < end; ++begin) {
        const char* from = plane + down_.source_of(y) * old_pitch;
        if (++y == height) y = 0, plane += old_height * old_pitch;
        if (std::exchange(last, from) == from) {
          to = copy_bytes(to, to - pitch, pitch);
        } else if (is_scattered && across_.changes()) {
          for (const auto& tap : across_.taps_of(0, width)) {
            write(std::exchange(to, to + kSize), read<T>(from + tap.place * kSize));
          }
        } else {
          for (const Run run : runs) to = copy_bytes(to, from + run.from, run.bytes);
        }
      }
    });
  }

  RL_INLINE static char* copy_bytes(char* to, const char* from, int64_t bytes) {
    using V = Vec<char>;
    constexpr int64_t kBytes = sizeof(V);
    for (int64_t at = 0; at + kBytes < bytes; at += kBytes) store(to + at, load<V>(from + at));
    if (bytes >= kBytes) store(to + bytes - kBytes, load<V>(from + bytes - kBytes));
    for (int64_t at = 0; bytes < kBytes && at < bytes; at += kSize)
      write(to + at, read<T>(from + at));
    return to + bytes;
  }

  void down_then_across(char* to, const char* from, const Part& part) const {
    const Scratch<char> middle(part.rows() * old_row_ * kSize);
    pass_down(middle.data(), from, part, input_.size(1), old_row_);
    pass_across(to, middle.data(), part.rows());
  }

  void across_then_down(char* to, const char* from, const Part& part) const {
    int64_t top = input_.size(1), bottom = 0;
    for (const auto& tap : down_.taps_of(part.first, part.last)) {
      top = std::min(top, tap.place), bottom = std::max(bottom, tap.place + 1);
    }
    if (part.planes > 1 || top >= bottom) top = 0, bottom = input_.size(1);
    const int64_t rows = part.planes * (bottom - top);
    const Scratch<char> middle(rows * new_row_ * kSize);
    pass_across(middle.data(), from + top * old_row_ * kSize, rows);
    pass_down(to, middle.data() - top * new_row_ * kSize, part, bottom - top, new_row_);
  }

  void pass_down(char* to, const char* from, const Part& part, int64_t height,
                 int64_t length) const {
    for (int64_t plane = 0; plane < part.planes; ++plane) {
      down_.apply(to + plane * (part.last - part.first) * length * kSize,
                  from + plane * height * length * kSize, part.first, part.last, length);
    }
  }

  void pass_across(char* to, const char* from, int64_t rows) const {
    const int64_t width = result_.size(2), old_pitch = old_row_ * kSize,
                  new_pitch = new_row_ * kSize;
    if (inner_ >= kLanes<Vec<Sum<T>>> || rows == 1) {
      for (int64_t row = 0; row < rows; ++row) {
        across_.apply(to + row * new_pitch, from + row * old_pitch, 0, width, inner_);
      }
      return;
    }
    const int64_t most = std::min(rows, kTurnedRows);
    const Scratch<char> turned((old_pitch + new_pitch) * most);
    char *source = turned.data(), *target = source + old_pitch * most;
    for (int64_t row = 0; row < rows; row += most) {
      const int64_t count = std::min(most, rows - row), pitch = count * kSize;
      const Block band{const_cast<char*>(from) + row * old_pitch, old_pitch, kSize};
      copy_block(kSize, {source, kSize, pitch}, band, count, old_row_);
      across_.apply(target, source, 0, width, count * inner_);
      copy_block(kSize, {to + row * new_pitch, kSize, new_pitch}, {target, pitch, kSize}, new_row_,
                 count);
    }
  }

  const Array &result_, &input_;
  const int64_t inner_, old_row_, new_row_;
  const Table<T> down_, across_;
};

// Arrays, all contiguous: the result and the input (planes, rows, columns, inner), neither empty,
// of float32, float64 or uint8. Then for the rows, and again for the columns: int64 places (taps,
// count), of which negative ones are passed over; their weights; and a divisor for each new line,
// or none. For uint8 those two are int32, and the divisors are powers of two. Scalars: whether to
// apply the transpose.
RL_KERNEL(blend_lines) {
  visit<float, double, uint8_t>(launch.arrays[0].dtype, [&]<class T>() { Blend<T>(launch).run(); });
}

}  // namespace
}  // namespace rl::RL_ISA
