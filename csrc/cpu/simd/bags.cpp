// Adds rows of one matrix to rows of another, as embedding_bag and its gradient do.
#include "cpu/simd/microkernel.h"

namespace rl::RL_ISA {
namespace {

template <class T>
class RowAdder {
 public:
  explicit RowAdder(std::span<const Array> arrays)
      : totals_(arrays[0]),
        source_(arrays[1]),
        to_(arrays[2]),
        from_(arrays[3]),
        factors_(arrays[4]) {}

  // A task has some rows of the totals to itself, so each is summed in the order given.
  void run() const {
    const int64_t count = to_.size(0), rows = totals_.size(0), width = totals_.size(1);
    for (int64_t i = 0; i < count; ++i) check(to_, i, rows), check(from_, i, source_.size(0));
    const int64_t tasks = std::clamp<int64_t>(count * width / (4 * kGrain), 1, thread_count());
    parallel_tasks(tasks, [&](int64_t task) {
      const int64_t first = rows * task / tasks, last = rows * (task + 1) / tasks;
      for (int64_t begin = 0, end = 0; begin < count; begin = end) {
        const int64_t row = index(to_, begin);
        while (++end < std::min(count, begin + kLongestRun) && index(to_, end) == row) continue;
        if (row < first || row >= last) continue;
        if (begin / kLongestRun != end / kLongestRun) Watch::poll();
        int64_t column = 0;
        for (; column + 8 * kCount <= width; column += 8 * kCount)
          add<V, 8>(row, column, begin, end);
        for (; column + 2 * kCount <= width; column += 2 * kCount)
          add<V, 2>(row, column, begin, end);
        for (; column + kCount <= width; column += kCount) add<V, 1>(row, column, begin, end);
        for (; column < width; ++column) add<T, 1>(row, column, begin, end);
      }
    });
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kCount = kLanes<V>, kSize = sizeof(T), kLongestRun = 128;

  static int64_t index(const Array& indices, int64_t i) {
    return read<int64_t>(indices.data + 8 * i);
  }

  static void check(const Array& indices, int64_t i, int64_t size) {
    if (uint64_t(index(indices, i)) < uint64_t(size)) return;
    fail(ErrorKind::Index, "index ", index(indices, i), " is out of range for ", size, " rows");
  }

  template <class U, int kVectors>
  RL_INLINE void add(int64_t row, int64_t column, int64_t begin, int64_t end) const {
    const int64_t pitch = source_.strides[0] * kSize, step = factors_.strides[0] * kSize;
    U sums[kVectors] = {};
    for (int64_t i = begin; i < end; ++i) {
      const char* source = source_.data + index(from_, i) * pitch + column * kSize;
      const U factor = splat<U>(read<T>(factors_.data + i * step));
      unrolled<kVectors>(
          [&](int k) { sums[k] = multiply_add(load<U>(source + k * sizeof(U)), factor, sums[k]); });
    }
    char* totals = totals_.data + (row * totals_.strides[0] + column) * kSize;
    unrolled<kVectors>(
        [&](int k) { store(totals + k * sizeof(U), load<U>(totals + k * sizeof(U)) + sums[k]); });
  }

  const Array &totals_, &source_, &to_, &from_, &factors_;
};

// Arrays: the totals and the source, float32 or float64 matrices with contiguous rows; two
// contiguous int64 vectors, of the rows to add to and of those to add; and a factor for each pair.
RL_KERNEL(add_rows) {
  visit<float, double>(launch.arrays[0].dtype,
                       [&]<class T>() { RowAdder<T>(launch.arrays).run(); });
}

}  // namespace
}  // namespace rl::RL_ISA
