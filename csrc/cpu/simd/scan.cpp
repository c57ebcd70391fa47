// Running sums, products and extrema along the last dim.
#include <concepts>

#include "cpu/kernels/order.h"
#include "cpu/kernels/rows.h"
#include "cpu/math/complex.h"

namespace rl::RL_ISA {
namespace {

// Every scan has a State, start(), and advance(state, input, output, index output, position).
template <class T, class Combine>
struct Running {
  // Single precision runs in double, since a long chain of roundings would drift.
  using State = std::conditional_t<
      std::is_same_v<T, float>, double,
      std::conditional_t<std::is_same_v<T, Complex<float>>, Complex<double>, Computed<T>>>;

  State start() const { return convert<State>(Combine::kIdentity); }

  RL_INLINE void advance(State& total, const char* in, char* out, char*, int64_t) const {
    total = Combine{}(total, convert<State>(read<T>(in)));
    write(out, convert<T>(total));
  }

  // Advances as many adjacent rows as fill whole vectors, and returns their number.
  int64_t advance_adjacent(State* totals, const char* in, char* out, int64_t width) const
    requires std::is_arithmetic_v<T> && std::is_invocable_v<Combine, Vec<int>, Vec<int>>
  {
    using V = Vec<State>;
    const int64_t whole = width & -kLanes<V>;
    for (int64_t r = 0; r < whole; r += kLanes<V>) {
      const V next = cast_lanes<State>(load<WithLanes<T, V>>(in + r * sizeof(T)));
      const V total = Combine{}(load<V>(totals + r), next);
      store(totals + r, total);
      store(out + r * sizeof(T), cast_lanes<T>(total));
    }
    return whole;
  }
};

// log(exp(a) + exp(b)), with the larger term taken out so that nothing overflows.
struct LogAddExp {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();

  template <std::floating_point T>
  T operator()(T a, T b) const {
    if (a == b && std::isinf(a)) return a;
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }

  [[gnu::noinline]] Complex<double> operator()(Complex<double> a, Complex<double> b) const {
    if (a != a || b != b) return {NAN, NAN};
    if (a.real == b.real && std::isinf(a.real)) return a.real < 0 ? a : log(exp(a) + exp(b));
    if (b.real < a.real) std::swap(a, b);
    return b + log1p(exp(a - b));
  }
};

template <class Map>
struct RunningExtremum {
  using Bits = typename Map::Key;
  struct State {
    Bits key, bits;
    int64_t index;
  };

  State start() const { return {Map::kLast, 0, 0}; }

  RL_INLINE void advance(State& best, const char* in, char* out, char* index, int64_t at) const {
    const Bits bits = read<Bits>(in), key = keys(bits);
    if (key <= best.key) best = {key, bits, at};
    write(out, best.bits);
    write(index, best.index);
  }

  Map keys;
};

// Several rows in step hide the latency of each one's chain.
template <int kRows, class Scan>
void scan_along(Scan scan, Rows in, Rows out, Rows index, int64_t length) {
  typename Scan::State states[kRows];
  for (auto& state : states) state = scan.start();
  for (int64_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      scan.advance(states[r], in[r].at(i), out[r].at(i), index[r].at(i), i);
    }
  }
}

template <class Scan>
void scan_across(Scan scan, Rows in, Rows out, Rows index, int64_t length, int64_t width,
                 bool adjacent) {
  typename Scan::State states[kMaxRowsAbreast];
  std::fill_n(states, width, scan.start());
  for (int64_t i = 0; i < length; ++i) {
    int64_t r = 0;
    if constexpr (requires { scan.advance_adjacent(states, in.data, out.data, width); }) {
      if (adjacent) r = scan.advance_adjacent(states, in[0].at(i), out[0].at(i), width);
    }
    for (; r < width; ++r) scan.advance(states[r], in[r].at(i), out[r].at(i), index[r].at(i), i);
  }
}

// The launch's arrays are the result, perhaps the indices, and the input.
// `kTogether` is how many rows go in step: more than one pays only if an element's work is short.
template <int kTogether, class Scan>
void run_scan(const Launch& launch, Scan scan) {
  const Array &result = launch.arrays.front(), &input = launch.arrays.back();
  const int64_t length = row_length(input), bytes = itemsize(input.dtype);
  const auto scan_rows = [&](const Rows* rows, int64_t count) {
    const bool abreast = rows[0].interleaved() || rows[1].interleaved();
    for (int64_t r = 0, width; r < count; r += width) {
      const Rows in = rows[0].from(r), out = rows[1].from(r), index = rows[2].from(r);
      if (abreast && count - r >= 8) {
        width = std::min(count - r, kMaxRowsAbreast);
        scan_across(scan, in, out, index, length, width, in.pitch == bytes && out.pitch == bytes);
      } else if (count - r >= kTogether) {
        width = kTogether;
        scan_along<kTogether>(scan, in, out, index, length);
      } else {
        width = 1;
        scan_along<1>(scan, in, out, index, length);
      }
    }
  };
  for_row_groups({along_rows(input), along_rows(result), along_rows(launch.arrays[1])}, length,
                 scan_rows);
}

template <class Combine>
void accumulate(const Launch& launch) {
  visit_numbers(launch.arrays[0].dtype, [&]<class T>() {
    run_scan<std::is_floating_point_v<T> ? 4 : 1>(launch, Running<T, Combine>{});
  });
}

// Arrays: result, input, of one shape and one dtype (not bool). They may be the same view.
RL_KERNEL(cumsum) { accumulate<Add>(launch); }

// Arrays: as for cumsum.
RL_KERNEL(cumprod) { accumulate<Multiply>(launch); }

// Arrays: as for cumsum, but real floating, complex64 or complex128.
RL_KERNEL(logcumsumexp) {
  visit<float, double, Half, BFloat16, Complex<float>, Complex<double>>(
      launch.arrays[0].dtype, [&]<class T>() { run_scan<1>(launch, Running<T, LogAddExp>{}); });
}

// Arrays: values, indices (int64), input (any real dtype), all of one shape. Scalars: largest.
// The last of equals wins, and so does the last NaN.
RL_KERNEL(cumulative_extremum) {
  const Ordering ordering = Ordering::extreme(launch.arrays[2].dtype, launch.flag(0));
  visit_key_map(ordering.dtype,
                [&]<class Map>() { run_scan<1>(launch, RunningExtremum<Map>{Map(ordering)}); });
}

}  // namespace
}  // namespace rl::RL_ISA
