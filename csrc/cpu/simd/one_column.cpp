// Contractions with one column, as in a blur of a few channels. The microkernel would use one lane,
// so here the lanes run along the rows, or along the terms if those lie in longer runs.
#include "base/allocator.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/microkernel.h"
#include "cpu/simd/walks.h"

namespace rl::RL_ISA {
namespace {

constexpr int kAbreast = 8;             // sums in flight, which hide the latency of each
constexpr int64_t kBlock = 256;         // additions to a sum before it joins a total
constexpr int64_t kTaskWork = 1 << 17;  // multiply-adds that repay a task

template <class T>
class ColumnContraction {
 public:
  explicit ColumnContraction(std::span<const Array> arrays)
      : result_(arrays[0]),
        left_(arrays[1]),
        right_(arrays[2]),
        bias_(arrays.size() > 3 ? &arrays[3] : nullptr),
        rows_({left_.dims(1, result_.ndim - 2), result_.dims(1, result_.ndim - 2)},
              StridedLoop::kLogicalOrder),
        terms_({left_.dims(result_.ndim - 1, right_.ndim - 2), right_.dims(1, right_.ndim - 2)},
               StridedLoop::kLogicalOrder) {}

  void run() const {
    rows_.numel >= terms_.numel || rows_.sizes[0] >= terms_.sizes[0] ? along_rows() : along_terms();
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kCount = kLanes<V>;

  static int64_t start_of(const Array& array, int64_t group) {
    return group * array.byte_stride(0);
  }
  T bias_of(int64_t group) const {
    return bias_ ? read<T>(bias_->data + start_of(*bias_, group)) : 0;
  }

  // Calls visit(pointers, repeated) for each vector of the runs [first, last). A run's last vector
  // ends where the run does, so its first `repeated` lanes belong to the one before as well.
  template <class Visit>
  RL_INLINE static void for_run_vectors(const StridedLoop& walk, int64_t first, int64_t last,
                                        const Visit& visit) {
    const int64_t length = walk.sizes[0], count = std::min(length, kCount);
    char* run[kMaxOperands];
    int64_t position[kMaxDims];
    for (int64_t index = first; index < last; ++index) {
      if (index == first || ++position[1] == walk.sizes[1]) {
        walk.locate(walk.base, index, 1, run, position);
      } else {
        walk.advance(1, 1, run);
      }
      for (int64_t at = 0; at < length; at += count) {
        const int64_t start = std::min(at, length - count);
        visit(run[0] + start * walk.strides[0][0], run[1] + start * walk.strides[0][1], at - start);
      }
    }
  }

  void along_rows() const {
    const int64_t depth = terms_.numel, length = rows_.sizes[0], count = std::min(length, kCount);
    const int64_t runs = rows_.numel / length;
    const int64_t grain = std::max<int64_t>(kTaskWork / (depth * length), kAbreast);
    const int64_t pieces = divide_up(runs, grain);
    const Scratch<int64_t> offsets(2 * depth);
    list_offsets(&offsets[0], walk_of(left_, result_.ndim - 1, right_.ndim - 2), 0, depth);
    list_offsets(&offsets[depth], walk_of(right_, 1, right_.ndim - 2), 0, depth);
    parallel_for(result_.size(0) * pieces, grain / runs, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t group = task / pieces, first = task % pieces * grain;
        const char *sources[kAbreast], *weights = right_.data + start_of(right_, group);
        char* targets[kAbreast];
        int waiting = 0;
        const auto flush = [&] {
          std::fill(sources + waiting, sources + kAbreast, sources[0]);
          V totals[kAbreast];
          with_reader<V>(rows_.strides[0][0], count, [&](const auto& fetch) {
            sum_terms(totals, bias_of(group), sources, weights, offsets.data(), fetch);
          });
          for (int i = 0; i < waiting; ++i)
            store_spaced(targets[i], rows_.strides[0][1], totals[i], count);
          waiting = 0;
        };
        for_run_vectors(rows_, first, std::min(first + grain, runs),
                        [&](char* source, char* target, int64_t) {
                          sources[waiting] = source + start_of(left_, group);
                          targets[waiting] = target + start_of(result_, group);
                          if (++waiting == kAbreast) flush();
                        });
        if (waiting) flush();
      }
    });
  }

  // `offsets` holds those of the terms in `sources`, and then in `weights`.
  template <class Fetch>
  RL_INLINE void sum_terms(V* totals, T bias, const char* const* sources, const char* weights,
                           const int64_t* offsets, const Fetch& fetch) const {
    const int64_t depth = terms_.numel;
    std::fill_n(totals, kAbreast, splat<V>(bias));
    for (int64_t first = 0; first < depth; first += kBlock) {
      if (first > 0) Watch::poll();
      V sums[kAbreast];
      unrolled<kAbreast>([&](int i) { sums[i] = V{}; });
      for (int64_t k = first; k < std::min(first + kBlock, depth); ++k) {
        const V weight = splat<V>(read<T>(weights + offsets[depth + k]));
        unrolled<kAbreast>([&](int i) {
          sums[i] = multiply_add(fetch(sources[i] + offsets[k]), weight, sums[i]);
        });
      }
      unrolled<kAbreast>([&](int i) { totals[i] += sums[i]; });
    }
  }

  void along_terms() const {
    const int64_t length = terms_.sizes[0], count = std::min(length, kCount);
    const int64_t runs = terms_.numel / length, stretch = divide_up(kBlock * kCount, length);
    const int64_t bands = divide_up(rows_.numel, kAbreast);
    const int64_t grain = kTaskWork / (kAbreast * terms_.numel);
    parallel_for(result_.size(0) * bands, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t group = task / bands, first = task % bands * kAbreast;
        int64_t shifts[kAbreast] = {}, found = 0;
        char* targets[kAbreast];
        rows_.for_each(first, std::min(first + kAbreast, rows_.numel), [&](char* const* row) {
          shifts[found] = row[0] - left_.data + start_of(left_, group);
          targets[found++] = row[1] + start_of(result_, group);
        });
        double totals[kAbreast] = {};
        for (int64_t run = 0; run < runs; run += stretch) {
          Watch::poll();
          with_reader<V>(terms_.strides[0][0], count, [&](const auto& fetch) {
            add_runs(totals, shifts, group, run, std::min(run + stretch, runs), fetch);
          });
        }
        for (int i = 0; i < found; ++i) write<T>(targets[i], T(totals[i] + bias_of(group)));
      }
    });
  }

  template <class Fetch>
  void add_runs(double* totals, const int64_t* shifts, int64_t group, int64_t first, int64_t last,
                const Fetch& fetch) const {
    const int64_t count = std::min(terms_.sizes[0], kCount), step = terms_.strides[0][1];
    const int64_t shift = start_of(right_, group);
    V sums[kAbreast];
    unrolled<kAbreast>([&](int i) { sums[i] = V{}; });
    for_run_vectors(terms_, first, last,
                    [&](char* source, char* factors, int64_t repeated)
                        __attribute__((always_inline)) {
                          const V factor = load_spaced<V>(factors + shift, step, count);
                          const auto is_new = lane_numbers<V>() >= T(repeated);
                          unrolled<kAbreast>([&](int i) {
                            sums[i] += is_new ? fetch(source + shifts[i]) * factor : V{};
                          });
                        });
    unrolled<kAbreast>([&](int i) { totals[i] += sum_lanes(sums[i]); });
  }

  const Array &result_, &left_, &right_, *bias_;
  const StridedLoop rows_, terms_;  // of `left` with the result, and with `right`
};

// As `contract`, for one column.
RL_KERNEL(contract_column) {
  visit<float, double>(launch.arrays[0].dtype,
                       [&]<class T>() { ColumnContraction<T>(launch.arrays).run(); });
}

}  // namespace
}  // namespace rl::RL_ISA
