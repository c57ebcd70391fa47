// Attention, a band of queries at a time, so that memory grows with the number of keys alone.
// The gradients compute each band's weights again.
#include <limits>

#include "base/allocator.h"
#include "cpu/simd/decay.h"
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kBandRows = 48;
constexpr int64_t kTaskWork = 1 << 17;  // multiply-adds that repay a task

// The arrays of a launch. The mask, if there is one, is the last.
enum Operand { kQuery, kKey, kValue, kResult, kQueryGrad, kKeyGrad, kValueGrad };

template <class T>
class Attention {
 public:
  Attention(const Launch& launch, size_t operands)
      : arrays_(launch.arrays),
        has_mask_(arrays_.size() > operands),
        scale_(launch.real(0)),
        is_causal_(launch.flag(1)),
        queries_(arrays_[kQuery].size(-2)),
        keys_(arrays_[kKey].size(-2)),
        key_width_(arrays_[kKey].size(-1)),
        value_width_(arrays_[kValue].size(-1)),
        heads_(heads_of(arrays_)) {}

  void forward() const {
    const int64_t bands = divide_up(queries_, kBandRows);
    parallel_for(heads_.numel * bands, kTaskWork / band_work(), [&](int64_t begin, int64_t end) {
      const Scratch<char> space(band_bytes());
      for (int64_t index = begin; index < end; ++index) {
        const Band band = band_at(index / bands, index % bands * kBandRows);
        const Block weights = weigh(band, space.data());
        blend({rows_of(band, kResult), weights, all_of(band, kValue), band.rows, value_width_,
               band.keys, false});
      }
    });
  }

  // kResult holds the result's gradient. Those of the keys and values start as zeros.
  void backward() const {
    const int64_t grain = kTaskWork / band_work() / divide_up(queries_, kBandRows);
    parallel_for(heads_.numel, grain, [&](int64_t begin, int64_t end) {
      const Scratch<char> weights(band_bytes()), grads(band_bytes());
      for (int64_t head = begin; head < end; ++head) {
        for (int64_t row = 0; row < queries_; row += kBandRows) {
          Watch::poll();
          add_gradients(band_at(head, row), weights.data(), grads.data());
        }
      }
    });
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kSize = sizeof(T), kCount = kLanes<V>;
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  struct Band {
    char* matrices[kMaxOperands];
    int64_t row, rows, keys;  // a causal band sees only the first keys
  };

  static StridedLoop heads_of(std::span<const Array> arrays) {
    Array leading[kMaxOperands];
    for (size_t k = 0; k < arrays.size(); ++k) leading[k] = arrays[k].leading(2);
    return StridedLoop(std::span(leading, arrays.size()), StridedLoop::kLogicalOrder);
  }

  Band band_at(int64_t head, int64_t row) const {
    Band band;
    heads_.locate(heads_.base, head, 0, band.matrices);
    band.row = row, band.rows = std::min(kBandRows, queries_ - row);
    band.keys = keys_seen_by(row + band.rows - 1);
    return band;
  }

  int64_t keys_seen_by(int64_t row) const { return is_causal_ ? std::min(keys_, row + 1) : keys_; }
  int64_t pitch() const { return round_up(keys_, kCount) * kSize; }
  int64_t band_bytes() const { return std::min(kBandRows, queries_) * pitch(); }
  int64_t band_work() const {
    return std::min(kBandRows, queries_ + 8) * keys_ * (key_width_ + value_width_ + 32);
  }

  Block all_of(const Band& band, size_t operand) const {
    return {band.matrices[operand], kSize, arrays_[operand].byte_stride(-2)};
  }
  Block rows_of(const Band& band, size_t operand) const {
    return block_at(all_of(band, operand), band.row, 0);
  }

  static void multiply(const BlockProduct& product) { multiply_matrices(kDTypeOf<T>, product); }

  // A product over the keys. A hidden one has the factor 0, which must not meet a NaN that it
  // holds.
  void blend(const BlockProduct& product) const {
    multiply(product);
    if (!has_mask_ && !is_causal_) return;
    for (int64_t i = 0; i < product.rows; ++i) {
      char* row = block_at(product.c, i, 0).data;
      if (!holds_nan(row, product.columns)) continue;
      std::memset(row, 0, product.columns * kSize);
      for (int64_t key = 0; key < product.depth; ++key) {
        const T factor = read<T>(block_at(product.a, i, key).data);
        if (factor == 0) continue;
        const char* terms = block_at(product.b, key, 0).data;
        for (int64_t at = 0, left = product.columns; left > 0; at += sizeof(V), left -= kCount) {
          const V sum = load_some<V>(row + at, left) + load_some<V>(terms + at, left) * factor;
          store_some(row + at, sum, left);
        }
      }
    }
  }

  static bool holds_nan(const char* row, int64_t length) {
    V sums{};
    for (; length > 0; row += sizeof(V), length -= kCount) sums += load_some<V>(row, length);
    return any(sums != sums);
  }

  // Scores become weights that sum to 1, or zeros if every key is hidden.
  void normalise(char* row, const char* mask, int64_t seen, int64_t length) const {
    const auto larger = [](V a, V b) { return a > b || a != a ? a : b; };
    const int64_t end = round_up(seen, kCount) * kSize;
    V peaks = splat<V>(kHidden);
    for (int64_t at = 0, left = seen; at < end; at += sizeof(V), left -= kCount) {
      V score = load<V>(row + at) * scale_;
      if (mask) {
        const V term = load_some<V>(mask + at, left);
        score = term == kHidden ? term : score + term;
      }
      if (left < kCount) score = lane_numbers<V>() < T(left) ? score : kHidden;
      store(row + at, score);
      peaks = larger(peaks, score);
    }
    const T peak = fold_lanes(peaks, larger);
    const int64_t filled = peak == kHidden ? 0 : end;
    V sums{};
    for (int64_t at = 0; at < filled; at += sizeof(V)) {
      const V term = decay(load<V>(row + at) - peak);
      store(row + at, term);
      sums += term;
    }
    const T share = 1 / sum_lanes(sums);
    for (int64_t at = 0; at < filled; at += sizeof(V)) store(row + at, load<V>(row + at) * share);
    for (int64_t at = filled; at < length * kSize; at += sizeof(V)) store(row + at, V{});
  }

  // The share that each query of the band gives to each key.
  Block weigh(const Band& band, char* space) const {
    const Block weights{space, kSize, pitch()};
    multiply({weights, rows_of(band, kQuery), transposed(all_of(band, kKey)), band.rows, band.keys,
              key_width_, false});
    for (int64_t i = 0; i < band.rows; ++i) {
      const char* mask =
          has_mask_ ? block_at(rows_of(band, arrays_.size() - 1), i, 0).data : nullptr;
      normalise(block_at(weights, i, 0).data, mask, keys_seen_by(band.row + i), band.keys);
    }
    return weights;
  }

  // The gradient of a row of weights becomes that of its unscaled scores.
  void through_softmax(char* grads, const char* weights, int64_t length) const {
    const int64_t end = round_up(length, kCount) * kSize;
    std::memset(grads + length * kSize, 0, end - length * kSize);
    V sums{};
    for (int64_t at = 0; at < end; at += sizeof(V)) {
      const V weight = load<V>(weights + at);
      const V grad = weight == 0 ? V{} : load<V>(grads + at);  // a hidden value may be NaN
      store(grads + at, grad);
      sums = multiply_add(grad, weight, sums);
    }
    const T mean = sum_lanes(sums);
    for (int64_t at = 0; at < end; at += sizeof(V)) {
      store(grads + at, (load<V>(grads + at) - mean) * load<V>(weights + at) * scale_);
    }
  }

  void add_gradients(const Band& band, char* weight_space, char* grad_space) const {
    const Block weights = weigh(band, weight_space), grads{grad_space, kSize, pitch()};
    const Block result_grad = rows_of(band, kResult);
    const int64_t rows = band.rows, keys = band.keys;
    multiply({all_of(band, kValueGrad), transposed(weights), result_grad, keys, value_width_, rows,
              true});
    multiply(
        {grads, result_grad, transposed(all_of(band, kValue)), rows, keys, value_width_, false});
    for (int64_t i = 0; i < rows; ++i) {
      through_softmax(block_at(grads, i, 0).data, block_at(weights, i, 0).data, keys);
    }
    blend({rows_of(band, kQueryGrad), grads, all_of(band, kKey), rows, key_width_, keys, false});
    multiply({all_of(band, kKeyGrad), transposed(grads), rows_of(band, kQuery), keys, key_width_,
              rows, true});
  }

  std::span<const Array> arrays_;
  bool has_mask_;
  T scale_;
  bool is_causal_;
  int64_t queries_, keys_, key_width_, value_width_;
  StridedLoop heads_;
};

// Arrays, all float32 or all float64, none empty, with one batch shape and contiguous rows: query,
// key, value, result, and perhaps a mask to add to the scores. Scalars: scale, is_causal.
RL_KERNEL(attention) {
  visit<float, double>(launch.arrays[0].dtype,
                       [&]<class T>() { Attention<T>(launch, kResult + 1).forward(); });
}

// The same, with the result's gradient for the result, and then those of query, key and value.
RL_KERNEL(attention_gradients) {
  visit<float, double>(launch.arrays[0].dtype,
                       [&]<class T>() { Attention<T>(launch, kValueGrad + 1).backward(); });
}

}  // namespace
}  // namespace rl::RL_ISA
