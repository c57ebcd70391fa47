// Products with sparse matrices, and the two ways of ordering their elements that need no sort.
// Users can write to the indices at any time, so each is checked as it is read.
#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kAhead = 8;  // elements between asking for a dense row and using it
constexpr int kMostVectors = 8;

[[noreturn, gnu::cold]] void refuse_index(int64_t index, int64_t size) {
  fail(ErrorKind::Runtime, "a sparse tensor holds the index ", index, ", which is not from 0 to ",
       size - 1);
}

// A contiguous vector.
template <class T>
struct Elements {
  explicit Elements(const Array& array) : data(array.data), count(array.numel()) {}
  RL_INLINE T operator[](int64_t i) const { return read<T>(data + i * sizeof(T)); }
  RL_INLINE void set(int64_t i, T value) const { write(data + i * sizeof(T), value); }
  RL_INLINE int64_t below(int64_t size, int64_t i) const {
    const int64_t index = (*this)[i];
    if (uint64_t(index) >= uint64_t(size)) [[unlikely]]
      refuse_index(index, size);
    return index;
  }

  char* data;
  int64_t count;
};
using Indices = Elements<int64_t>;

// A matrix with contiguous rows.
struct Rows {
  explicit Rows(const Array& array)
      : data(array.data), count(array.size(0)), pitch(array.byte_stride(0)) {}
  RL_INLINE char* at(const Indices& indices, int64_t i) const {
    return data + indices.below(count, i) * pitch;
  }
  // The address is only a hint, so its index needs no check.
  RL_INLINE void prefetch(const Indices& indices, int64_t i, int64_t start, int64_t bytes) const {
    if (i >= indices.count) return;
    const uintptr_t first = uintptr_t(data) + uint64_t(indices[i]) * pitch + start;
    for (int64_t at = 0; at < bytes; at += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(first + at));
    }
  }

  char* data;
  int64_t count, pitch;
};

template <class T>
struct Product {
  using V = Vec<T>;
  // A long row is summed in blocks, so that its small terms are not lost.
  static constexpr int64_t kBlock = 256;

  // `kCount` vectors of one row of the result, from the byte `start`. The last has `lanes` lanes.
  template <int kCount>
  RL_INLINE void sum_tile(char* out, int64_t begin, int64_t end, int64_t start,
                          int64_t lanes) const {
    const auto lanes_of = [=](int v) { return v == kCount - 1 ? lanes : kLanes<V>; };
    int64_t first = begin;
    do {
      V sums[kCount] = {};
      for (int64_t i = first; i < std::min(end, first + kBlock); ++i) {
        dense.prefetch(columns, i + kAhead, start, kCount * sizeof(V));
        const char* row = dense.at(columns, i) + start;
        const V factor = splat<V>(values[i]);
#pragma GCC unroll 8
        for (int v = 0; v < kCount; ++v) {
          sums[v] = multiply_add(factor, load_some<V>(row + v * sizeof(V), lanes_of(v)), sums[v]);
        }
      }
#pragma GCC unroll 8
      for (int v = 0; v < kCount; ++v) {
        char* at = out + start + v * sizeof(V);
        if (first > begin) sums[v] += load_some<V>(at, lanes_of(v));
        store_some(at, sums[v], lanes_of(v));
      }
    } while ((first += kBlock) < end);
  }

  template <int kCount = kMostVectors>
  RL_INLINE void sum_row(char* out, int64_t begin, int64_t end, int64_t done = 0) const {
    constexpr int64_t kBeforeLast = (kCount - 1) * kLanes<V>;
    for (; width - done > kBeforeLast; done += kCount * kLanes<V>) {
      const int64_t lanes = std::min<int64_t>(width - done - kBeforeLast, kLanes<V>);
      sum_tile<kCount>(out, begin, end, done * sizeof(T), lanes);
    }
    if constexpr (kCount > 1) sum_row<kCount / 2>(out, begin, end, done);
  }

  Indices columns;
  Elements<T> values;
  Rows dense;
  int64_t width;
};

// The product with one column. A loop over a short row would mispredict its end, so the terms of
// many rows are formed first, and each row then adds a fixed number of lanes under a mask.
template <class T>
class ColumnSums {
 public:
  explicit ColumnSums(const Product<T>& product) : product_(product) {}

  RL_INLINE T of_row(int64_t begin, int64_t end) {
    if (uint64_t(end - begin) > kShort) {
      double sum = 0;
      for (int64_t i = begin; i < end; ++i) sum += term(i);
      return T(sum);
    }
    if (begin < first_ || end > last_) {
      first_ = begin;
      last_ = std::min(begin + kHeld, product_.columns.count);
#pragma GCC unroll 4
      for (int64_t i = first_; i < last_; ++i) terms_[i - first_] = term(i);
    }
    Vec<T> sums{};
#pragma GCC unroll 8
    for (int at = 0; at < kShort; at += kLanes<Vec<T>>) {
      const auto is_own = lane_numbers<Vec<T>>() + T(at) < T(end - begin);
      sums += is_own ? load<Vec<T>>(terms_ + (begin - first_) + at) : Vec<T>{};
    }
    return sum_lanes(sums);
  }

 private:
  static constexpr int kShort = 16, kHeld = 512;

  RL_INLINE T term(int64_t i) const {
    return product_.values[i] * read<T>(product_.dense.at(product_.columns, i));
  }

  const Product<T> product_;
  int64_t first_ = 0, last_ = 0;
  T terms_[kHeld + kShort] = {};
};

// Arrays: the result (n, width); the n + 1 offsets at which the sparse rows start, the elements'
// columns and their values; and the dense matrix (m, width).
RL_KERNEL(sparse_product) {
  const std::span<const Array> arrays = launch.arrays;
  if (arrays[0].numel() == 0) return;
  visit<float, double>(arrays[0].dtype, [&]<class T>() {
    const int64_t count = arrays[0].size(0), width = arrays[0].size(1);
    const int64_t row_cost = (arrays[2].numel() / count + 1) * divide_up(width, 4);
    parallel_for(count, kGrain / row_cost, [&](int64_t first, int64_t last) {
      const Product<T> product{Indices(arrays[2]), Elements<T>(arrays[3]), Rows(arrays[4]), width};
      const Indices offsets(arrays[1]);
      const Rows result(arrays[0]);
      const auto for_rows = [&](const auto& body) {
        int64_t end = offsets.below(product.columns.count + 1, first);
        for (int64_t row = first; row < last; ++row) {
          const int64_t begin =
              std::exchange(end, offsets.below(product.columns.count + 1, row + 1));
          body(result.data + row * result.pitch, begin, end);
        }
      };
      if (width > 1) return for_rows([&](auto... row) { product.sum_row(row...); });
      ColumnSums<T> sums(product);
      for_rows([&](char* out, int64_t begin, int64_t end) { write(out, sums.of_row(begin, end)); });
    });
  });
}

// Arrays: the result (k); k indices into each of two matrices; and those, of one width.
// Each result is the dot product of the two rows.
RL_KERNEL(sampled_product) {
  const std::span<const Array> arrays = launch.arrays;
  visit<float, double>(arrays[0].dtype, [&]<class T>() {
    using V = Vec<T>;
    const int64_t width = arrays[3].size(1);
    parallel_for(arrays[0].numel(), kGrain / (width / 8 + 1), [&](int64_t begin, int64_t end) {
      const Elements<T> result(arrays[0]);
      const Indices rows(arrays[1]), columns(arrays[2]);
      const Rows left(arrays[3]), right(arrays[4]);
      for (int64_t i = begin; i < end; ++i) {
        right.prefetch(columns, i + kAhead, 0, std::min<int64_t>(width * sizeof(T), 512));
        const char *a = left.at(rows, i), *b = right.at(columns, i);
        V sums{};
        for (int64_t at = 0, rest = width; rest > 0; at += sizeof(V), rest -= kLanes<V>) {
          V terms = load_some<V>(a + at, rest) * load_some<V>(b + at, rest);
          if (rest < kLanes<V>) terms = lane_numbers<V>() < T(rest) ? terms : V{};
          sums += terms;
        }
        result.set(i, sum_lanes(sums));
      }
    });
  });
}

// A counting sort. Arrays: the offsets, columns and values that sparse_product takes; and then the
// rows, columns and values of the elements in any order.
RL_KERNEL(group_by_row) {
  const std::span<const Array> arrays = launch.arrays;
  visit<float, double>(arrays[2].dtype, [&]<class T>() {
    const Indices offsets(arrays[0]), new_columns(arrays[1]), rows(arrays[3]), columns(arrays[4]);
    const Elements<T> new_values(arrays[2]), values(arrays[5]);
    const int64_t count = offsets.count - 1;
    std::memset(offsets.data, 0, offsets.count * sizeof(int64_t));
    for (int64_t i = 0; i < rows.count; ++i) {
      const int64_t slot = rows.below(count, i) + 1;
      offsets.set(slot, offsets[slot] + 1);
    }
    // Each row's start waits one slot on, and filling the row moves it up to the next row's start.
    for (int64_t slot = 1, total = 0; slot <= count; ++slot) {
      offsets.set(slot, std::exchange(total, total + offsets[slot]));
    }
    for (int64_t i = 0; i < rows.count; ++i) {
      const int64_t slot = rows.below(count, i) + 1, place = offsets.below(rows.count, slot);
      offsets.set(slot, place + 1);
      new_columns.set(place, columns[i]);
      new_values.set(place, values[i]);
    }
  });
}

// Arrays: the merged keys, the place that each had, and keys that rise up to the place given as a
// number and again from there on.
RL_KERNEL(merge_keys) {
  const Indices merged(launch.arrays[0]), order(launch.arrays[1]), keys(launch.arrays[2]);
  const int64_t middle = launch.integer(0), total = keys.count;
  parallel_for(total, kGrain, [=](int64_t begin, int64_t end) {
    // How many of the first `begin` results come from the first run.
    int64_t first = std::max<int64_t>(0, begin - (total - middle)), most = std::min(begin, middle);
    while (first < most) {
      const int64_t guess = (first + most) / 2;
      if (keys[guess] <= keys[middle + begin - guess - 1]) {
        first = guess + 1;
      } else {
        most = guess;
      }
    }
    for (int64_t i = begin, second = middle + begin - first; i < end; ++i) {
      const bool takes_first =
          first < middle && second < total ? keys[first] <= keys[second] : first < middle;
      const int64_t place = second + ((first - second) & -int64_t(takes_first));  // no branch
      merged.set(i, keys[place]);
      order.set(i, place);
      first += takes_first;
      second += !takes_first;
    }
  });
}

}  // namespace
}  // namespace rl::RL_ISA
