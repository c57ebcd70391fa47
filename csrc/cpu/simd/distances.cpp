// Finishes Euclidean distances that a matrix product began.
#include <limits>

#include "cpu/math.h"
#include "cpu/strided.h"

namespace rl::RL_ISA {
namespace {

template <class T>
constexpr T kSmallest = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
template <class T>
constexpr T kLargest = std::numeric_limits<T>::max();

// From the differences themselves, which are scaled if their squares leave the range.
template <class T>
[[gnu::noinline]] T distance_between(const char* first, const char* second, int64_t width) {
  using V = Vec<T>;
  const auto sum_of_squares = [=](T factor) {
    V sums{};
    for (int64_t at = 0, left = width; left > 0; at += sizeof(V), left -= kLanes<V>) {
      V gap = (load_some<V>(first + at, left) - load_some<V>(second + at, left)) * factor;
      if (left < kLanes<V>) gap = lane_numbers<V>() < T(left) ? gap : V{};
      sums = multiply_add(gap, gap, sums);
    }
    return sum_lanes(sums);
  };
  const T square = sum_of_squares(1);
  if (square >= kSmallest<T> && square <= kLargest<T>) return std::sqrt(square);
  constexpr int kShift = std::numeric_limits<T>::max_exponent * 3 / 4;
  const T factor = std::ldexp(T(1), square < 1 ? kShift : -kShift);
  return std::sqrt(sum_of_squares(factor)) / factor;
}

enum Operand { kResult, kRowSquares, kColumnSquares, kRows, kColumns, kOperands };

template <class T>
void finish_row(char* const* pointers, int64_t count, int64_t width, int64_t pitch) {
  using V = Vec<T>;
  // A square below this share of the two lengths' has lost too many of its bits to cancellation.
  constexpr T kLeastShare = T(1) / 256;
  const T own = read<T>(pointers[kRowSquares]);
  for (int64_t first = 0; first < count; first += kLanes<V>) {
    const int64_t left = count - first;
    char* results = pointers[kResult] + first * sizeof(T);
    const V others = load_some<V>(pointers[kColumnSquares] + first * sizeof(T), left);
    const V squares = load_some<V>(results, left) + own + others;
    const auto is_trusted =
        (squares > (others + own) * kLeastShare + kSmallest<T>)&(squares <= kLargest<T>);
    store_some(results, sqrt(squares), left);
    if (!any(!is_trusted)) continue;
    for (int64_t lane = 0; lane < std::min<int64_t>(left, kLanes<V>); ++lane) {
      if (is_trusted[lane]) continue;
      const char* column = pointers[kColumns] + (first + lane) * pitch;
      write(results + lane * sizeof(T), distance_between<T>(pointers[kRows], column, width));
    }
  }
}

// Arrays, all float32 or all float64, with contiguous rows and batch dims that broadcast to the
// first's: the result (n, m), which comes holding -2 a b^T; the squared lengths of a (n, 1) and of
// b (1, m); a (n, width); and b (m, width).
RL_KERNEL(finish_distances) {
  const Array &result = launch.arrays[kResult], &columns = launch.arrays[kColumns];
  if (result.numel() == 0) return;
  Array rows[kOperands];
  for (int k = 0; k < kOperands; ++k) rows[k] = launch.arrays[k].leading();
  int64_t sizes[kMaxDims];  // every row of the result meets all of b, from its first row on
  std::copy_n(columns.sizes, columns.ndim, sizes);
  sizes[columns.ndim - 2] = 1;
  rows[kColumns].sizes = sizes;
  const StridedLoop loop(rows, StridedLoop::kLogicalOrder);
  visit<float, double>(result.dtype, [&]<class T>() {
    parallel_for(loop.numel, kGrain / result.size(-1), [&](int64_t begin, int64_t end) {
      loop.for_each(begin, end, [&](char* const* pointers) {
        finish_row<T>(pointers, result.size(-1), columns.size(-1), columns.byte_stride(-2));
      });
    });
  });
}

}  // namespace
}  // namespace rl::RL_ISA
