// Softmax and its logarithm, over contiguous rows.
#include <limits>

#include "cpu/kernels/rows.h"
#include "cpu/simd/decay.h"

namespace rl::RL_ISA {
namespace {

// A row as whole vectors and a partial one. The padding is -inf, which adds nothing to the sum.
template <class T>
class PaddedRow {
 public:
  using V = Vec<T>;
  static constexpr T kPadding = -std::numeric_limits<T>::infinity();

  PaddedRow(const char* in, char* out, int64_t length)
      : in_(in), out_(out), whole_((length & -kLanes<V>)*sizeof(T)), rest_(length % kLanes<V>) {
    tail_ = lane_numbers<V>() < T(rest_) ? load_partial<V>(in + whole_, rest_) : splat<V>(kPadding);
  }

  template <bool kLog>
  RL_INLINE void softmax() const {
    const T largest = find_largest();
    // A NaN in the row, or inf - inf, reaches every result through the sum.
    V tail = rest_ > 0 ? decay(tail_ - largest) : V{};
    double total = sum_lanes(tail);
    for (int64_t first = 0; first < whole_; first += kBlockBytes) {
      V sum{};
      for (int64_t at = first; at < std::min(first + kBlockBytes, whole_); at += sizeof(V)) {
        const V term = decay(load<V>(in_ + at) - largest);
        if constexpr (!kLog) store(out_ + at, term);
        sum += term;
      }
      total += sum_lanes(sum);
    }
    const T scale = kLog ? std::log(T(total)) : 1 / T(total);
    // Adding `largest` to the logarithm first would round away the small results.
    const auto finish = [=](V value) { return kLog ? value - largest - scale : value * scale; };
    for (int64_t at = 0; at < whole_; at += sizeof(V)) {
      store(out_ + at, finish(load<V>((kLog ? in_ : out_) + at)));
    }
    if (rest_ > 0) store_partial(out_ + whole_, finish(kLog ? tail_ : tail), rest_);
  }

 private:
  static constexpr int64_t kBlockBytes = 64 * sizeof(V);  // long rows are summed in blocks

  RL_INLINE T find_largest() const {
    const auto larger = [](V a, V b) { return a > b ? a : b; };
    V even = tail_, odd = tail_;
    int64_t at = 0;
    for (; at + 2 * kVectorBytes <= whole_; at += 2 * kVectorBytes) {
      even = larger(even, load<V>(in_ + at));
      odd = larger(odd, load<V>(in_ + at + kVectorBytes));
    }
    if (at < whole_) even = larger(even, load<V>(in_ + at));
    return fold_lanes(larger(even, odd), larger);
  }

  const char* in_;
  char* out_;
  int64_t whole_, rest_;  // in bytes; in elements
  V tail_;
};

// Arrays: result, input, of one shape, both float32 or both float64, with stride 1 in the last dim.
// They may be the same view. Scalars: whether to give the logarithm.
RL_KERNEL(softmax) {
  const Array &result = launch.arrays[0], &input = launch.arrays[1];
  const int64_t length = row_length(input);
  if (length > 1 && input.numel() > 0 && (result.stride(-1) != 1 || input.stride(-1) != 1)) {
    fail(ErrorKind::Runtime, "the softmax kernel needs contiguous rows");
  }
  const bool logarithm = launch.flag(0);
  visit<float, double>(input.dtype, [&]<class T>() {
    const auto normalize = [=](const Rows* rows, int64_t count) {
      for (int64_t r = 0; r < count; ++r) {
        const PaddedRow<T> row(rows[0][r].data, rows[1][r].data, length);
        logarithm ? row.template softmax<true>() : row.template softmax<false>();
      }
    };
    for_row_groups({along_rows(input), along_rows(result)}, 2 * length, normalize);
  });
}

}  // namespace
}  // namespace rl::RL_ISA
