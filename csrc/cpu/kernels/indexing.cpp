// Gather and scatter, which serve every operator that takes a tensor of indices.
#include "cpu/kernels/elements.h"
#include "cpu/strided.h"
#include "cpu/vec.h"

namespace rl {
namespace {

using RL_ISA::Vec;

constexpr int64_t kShortRowBytes = 512;  // that do not repay a call

// A dim that an index tensor selects along.
struct Axis {
  int64_t dim, size, byte_stride;
  bool wrap_negative;
  ErrorKind error;

  int64_t lowest() const { return wrap_negative ? -size : 0; }

  int64_t offset(int64_t index) const {
    if (uint64_t(index) >= uint64_t(size)) [[unlikely]] {
      if (index >= size || index < lowest()) refuse(error, index, dim, size);
      index += size;
    }
    return index * byte_stride;
  }

  // Takes values, so that the loops can keep an axis in registers.
  [[noreturn, gnu::noinline]] static void refuse(ErrorKind error, int64_t index, int64_t dim,
                                                 int64_t size) {
    fail(error, "index ", index, " is out of bounds for dimension ", dim, " with size ", size);
  }
};

Axis read_axis(const Launch& launch, int first_scalar, int number, int item_bytes) {
  const int at = first_scalar + 2 + 3 * number;
  return {launch.integer(at), launch.integer(at + 1), launch.integer(at + 2) * item_bytes,
          launch.flag(first_scalar),
          launch.flag(first_scalar + 1) ? ErrorKind::Index : ErrorKind::Runtime};
}

void check_index(Array index, const Axis& axis) {
  int64_t sizes[kMaxDims];
  for (int dim = 0; dim < index.ndim; ++dim) {
    sizes[dim] =
        index.strides[dim] == 0 ? std::min<int64_t>(index.sizes[dim], 1) : index.sizes[dim];
  }
  index.sizes = sizes;
  const auto check_run = [&](char* const* data, const int64_t* steps, int64_t count) {
    int64_t i = 0;
    if (steps[0] == sizeof(int64_t)) {
      // An index outside the bounds makes one of the two differences negative.
      const uint64_t lowest = axis.lowest(), highest = axis.size - 1;
      Vec<uint64_t, 2> signs{};
      for (; i + 4 <= count; i += 4) {
        const auto a = read<Vec<uint64_t, 2>>(data[0] + 8 * i);
        const auto b = read<Vec<uint64_t, 2>>(data[0] + 8 * i + 16);
        signs |= (a - lowest) | (highest - a) | (b - lowest) | (highest - b);
      }
      if ((signs[0] | signs[1]) >> 63) i = 0;
    }
    for (; i < count; ++i) axis.offset(read<int64_t>(data[0] + i * steps[0]));
  };
  StridedLoop({index}).parallel_runs(4 * kGrain, check_run);
}

// A stretch of the array that gives the shape, and of the array that is indexed.
struct Run {
  char *dense, *indexed;
  int64_t dense_step, indexed_step, count;
};

template <class T>
struct Take {
  static constexpr int kBytes = sizeof(T);
  static void one(char* dense, char* indexed) { write(dense, read<T>(indexed)); }
  static void row(char* dense, char* indexed, int64_t count) {
    using V = Vec<uint8_t>;
    const int64_t last = count * kBytes - sizeof(V);
    if (last < 0 || last >= kShortRowBytes)
      return void(std::memmove(dense, indexed, count * kBytes));
    for (int64_t at = 0; at < last; at += sizeof(V)) write(dense + at, read<V>(indexed + at));
    write(dense + last, read<V>(indexed + last));
  }
};

template <class T>
struct Put {
  static constexpr int kBytes = sizeof(T);
  static void one(char* dense, char* indexed) { Take<T>::one(indexed, dense); }
  static void row(char* dense, char* indexed, int64_t count) {
    Take<T>::row(indexed, dense, count);
  }
};

template <class T, class Combine>
struct Update {
  static constexpr int kBytes = sizeof(T);
  static void one(char* dense, char* indexed) {
    const auto old = convert<Computed<T>>(read<T>(indexed));
    write(indexed, convert<T>(Combine{}(old, convert<Computed<T>>(read<T>(dense)))));
  }
  static void row(char* dense, char* indexed, int64_t count) {
    int64_t at = 0;
    if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) {
      using V = Vec<T>;
#pragma GCC unroll 2
      for (; at + int64_t(sizeof(V)) <= count * kBytes; at += sizeof(V)) {
        write(indexed + at, Combine{}(read<V>(indexed + at), read<V>(dense + at)));
      }
    }
    for (; at < count * kBytes; at += kBytes) one(dense + at, indexed + at);
  }
};

template <bool kLargest>
struct Extremum {
  template <class T>
  T operator()(T a, T b) const {
    return (kLargest ? b > a : b < a) || b != b ? b : a;
  }
};

// The two loops that depend on the element type and on what is done to it.
struct Loops {
  void (*fixed)(const Run&);
  void (*varying)(Run, const char* index, int64_t index_step, Axis);

  template <class Action>
  static Loops of() {
    return {[](const Run& given) {  // a copy would wait for the last row's stores
              if (given.dense_step == Action::kBytes && given.indexed_step == Action::kBytes) {
                return Action::row(given.dense, given.indexed, given.count);
              }
              const Run run = given;
              for (int64_t i = 0; i < run.count; ++i) {
                Action::one(run.dense + i * run.dense_step, run.indexed + i * run.indexed_step);
              }
            },
            [](Run run, const char* index, int64_t index_step, Axis axis) {
              constexpr int64_t kBytes = Action::kBytes;
              // Along the last dim of dense tensors, constant steps halve the instructions.
              if (run.dense_step == kBytes && run.indexed_step == 0 && index_step == 8 &&
                  axis.byte_stride == kBytes) {
                axis.byte_stride = kBytes;
#pragma GCC unroll 4
                for (int64_t i = 0; i < run.count; ++i) {
                  Action::one(run.dense + i * kBytes,
                              run.indexed + axis.offset(read<int64_t>(index + i * 8)));
                }
                return;
              }
              for (int64_t i = 0; i < run.count; ++i) {
                const int64_t offset = axis.offset(read<int64_t>(index + i * index_step));
                Action::one(run.dense + i * run.dense_step,
                            run.indexed + i * run.indexed_step + offset);
              }
            }};
  }
};

// The body of a walk over (dense, indexed, indices...). Each index is read once and checked as it
// is used, so another thread that changes it cannot lead the walk out of bounds.
class Indexer {
 public:
  Indexer(const Launch& launch, int first_scalar, Loops loops)
      : count_(int(launch.arrays.size()) - 2), loops_(loops) {
    for (int k = 0; k < count_; ++k) {
      axes_[k] = read_axis(launch, first_scalar, k, itemsize(launch.arrays[1].dtype));
    }
  }

  const Axis& axis(int number) const { return axes_[number]; }
  // Leaves out the whole rows that belong to the other pieces.
  Indexer share(int64_t piece, int64_t pieces) const {
    Indexer part = *this;
    part.piece_ = piece, part.pieces_ = pieces;
    return part;
  }

  void operator()(char* const* data, const int64_t* steps, int64_t count) const {
    char* indexed = data[1];
    int varying = 0, last = 0;
    for (int k = 0; k < count_; ++k) {
      if (steps[k + 2] == 0) {
        indexed += axes_[k].offset(read<int64_t>(data[k + 2]));
      } else {
        ++varying, last = k;
      }
    }
    const Run run{data[0], indexed, steps[0], steps[1], count};
    if (varying == 0) {
      // Rows that start near each other go to one piece, and the pieces take turns along memory.
      const bool is_own = pieces_ == 1 || uintptr_t(run.indexed) / kOwnedBytes % pieces_ == piece_;
      return is_own ? loops_.fixed(run) : void();
    }
    if (varying == 1) return loops_.varying(run, data[last + 2], steps[last + 2], axes_[last]);
    apply_summed(run, data + 2, steps + 2);
  }

 private:
  // Sums several indices into one: a count of bytes from the lowest address that they can reach.
  void apply_summed(Run run, char* const* indices, const int64_t* steps) const {
    constexpr int64_t kBlock = 256;
    constexpr Axis kBytes{0, INT64_MAX, 1, false, ErrorKind::Runtime};
    for (int64_t first = 0; first < run.count; first += kBlock) {
      const int64_t count = std::min(kBlock, run.count - first);
      char* indexed = run.indexed + first * run.indexed_step;
      int64_t offsets[kBlock];
      std::fill_n(offsets, count, 0);
      for (int k = 0; k < count_; ++k) {
        if (steps[k] == 0) continue;
        const Axis axis = axes_[k];
        const int64_t lowest = std::min<int64_t>((axis.size - 1) * axis.byte_stride, 0);
        for (int64_t i = 0; i < count; ++i) {
          offsets[i] += axis.offset(read<int64_t>(indices[k] + (first + i) * steps[k])) - lowest;
        }
        indexed += lowest;
      }
      loops_.varying(
          {run.dense + first * run.dense_step, indexed, run.dense_step, run.indexed_step, count},
          reinterpret_cast<const char*>(offsets), sizeof(int64_t), kBytes);
    }
  }

  static constexpr uintptr_t kOwnedBytes = 65536;

  int count_;
  uintptr_t piece_ = 0, pieces_ = 1;
  Loops loops_;
  Axis axes_[kMaxOperands];
};

Loops scatter_loops(DType dtype, int64_t mode) {
  enum { kAssign, kAdd, kMultiply, kMaximum, kMinimum };
  if (dtype == DType::Bool && mode == kAdd) mode = kMaximum;
  if (dtype == DType::Bool && mode == kMultiply) mode = kMinimum;
  Loops loops{};
  if (mode == kAssign) {
    visit_by_size(dtype, [&]<class T>() { loops = Loops::of<Put<T>>(); });
  } else if (mode == kAdd || mode == kMultiply) {
    visit_numbers(dtype, [&]<class T>() {
      loops = mode == kAdd ? Loops::of<Update<T, Add>>() : Loops::of<Update<T, Multiply>>();
    });
  } else {
    visit_reals(dtype, [&]<class T>() {
      loops = mode == kMaximum ? Loops::of<Update<T, Extremum<true>>>()
                               : Loops::of<Update<T, Extremum<false>>>();
    });
  }
  return loops;
}

// Elements that differ along a dim where the target has a stride cannot meet, so threads may
// divide such a dim. Returns the one that gives the most pieces, and their number.
std::pair<int, int64_t> divide_scatter(const StridedLoop& loop) {
  std::pair<int, int64_t> best{0, 1};
  if (loop.numel < 2 * kGrain) return best;
  for (int dim = loop.ndim - 1; dim >= 0; --dim) {
    // Threads must not share cache lines, and more pieces of an inner dim only shorten the runs.
    const int64_t by_bytes = loop.sizes[dim] * std::abs(loop.strides[dim][1]) / 256;
    const int64_t useful = dim == loop.ndim - 1 ? 8 * thread_count() : thread_count();
    const int64_t pieces = std::min({loop.sizes[dim], by_bytes, useful, loop.numel / kGrain});
    if (pieces > best.second) best = {dim, pieces};
  }
  return best;
}

// Arrays: result, source, then 1 to 14 int64 indices; all broadcast against result. Source is a
// view with stride 0 (or size 1) along the dims that come from the indices.
// Scalars: wrap_negative, raises_index_error (else RuntimeError), then for each index the dim to
// name in the message, its size, and its stride in elements.
// result[i] = *(&source[i] + sum of index[i] * stride). An empty result checks nothing.
RL_KERNEL(gather) {
  const StridedLoop loop(launch.arrays);
  Loops loops{};
  visit_by_size(launch.arrays[0].dtype, [&]<class T>() { loops = Loops::of<Take<T>>(); });
  const Indexer indexer(launch, 0, loops);
  const int64_t size = itemsize(launch.arrays[0].dtype), *along = loop.strides[0];
  const int64_t bytes = loop.sizes[0] * size;
  const bool takes_rows = loop.operands == 3 && along[0] == size && along[1] == size && !along[2];
  if (!takes_rows || loop.ndim != 2 || loop.numel == 0 || bytes > kShortRowBytes) {
    return loop.parallel_runs(2 * kGrain, indexer);
  }
  // As in an embedding. The general walk would cost several times as much as such a row does.
  parallel_for(loop.sizes[1], 2 * kGrain / loop.sizes[0], [&](int64_t begin, int64_t end) {
    const Axis axis = indexer.axis(0);
    const int64_t* down = loop.strides[1];
    for (int64_t row = begin; row < end; ++row) {
      const int64_t offset = axis.offset(read<int64_t>(loop.base[2] + row * down[2]));
      Take<uint8_t>::row(loop.base[0] + row * down[0], loop.base[1] + row * down[1] + offset,
                         bytes);
    }
  });
}

// Arrays: values, target, then 1 to 14 int64 indices; all broadcast against values. Target is a
// view like gather's source, of values' dtype, and overlaps neither values nor the indices.
// Scalars: mode (0 assign, 1 add, 2 multiply, 3 maximum, 4 minimum), then those of gather.
// Checks every index before writing, even if values is empty. Duplicates apply in logical order.
RL_KERNEL(scatter) {
  const StridedLoop loop(launch.arrays, StridedLoop::kLogicalOrder);
  const Indexer indexer(launch, 1, scatter_loops(launch.arrays[1].dtype, launch.integer(0)));
  for (int k = 2; k < loop.operands; ++k) check_index(launch.arrays[k], indexer.axis(k - 2));
  // Threads that divided a row would fight over it, so those that move whole rows divide the
  // target.
  constexpr int64_t kLongRow = 64;
  const bool moves_rows =
      std::count(loop.strides[0] + 2, loop.strides[0] + loop.operands, 0) == loop.operands - 2;
  if (moves_rows && loop.ndim == 2 && loop.sizes[0] >= kLongRow && loop.sizes[0] <= kGrain &&
      loop.numel >= 4 * kGrain) {
    const int64_t pieces = thread_count();
    return parallel_tasks(
        pieces, [&](int64_t piece) { loop.for_runs(0, loop.numel, indexer.share(piece, pieces)); });
  }
  const auto division = divide_scatter(loop);
  const int dim = division.first;
  const int64_t pieces = division.second, size = loop.sizes[dim];
  if (pieces == 1) return loop.for_runs(0, loop.numel, indexer);
  parallel_tasks(pieces, [&](int64_t piece) {
    StridedLoop part = loop;
    const int64_t first = size * piece / pieces;
    part.advance(dim, first, part.base);
    part.sizes[dim] = size * (piece + 1) / pieces - first;
    part.for_runs(0, loop.numel / size * part.sizes[dim], indexer);
  });
}

// Arrays: int64 indices of any shapes. Scalars: those of gather. Raises as gather would.
RL_KERNEL(check_indices) {
  for (int k = 0; k < int(launch.arrays.size()); ++k) {
    check_index(launch.arrays[k], read_axis(launch, 0, k, 0));
  }
}

}  // namespace
}  // namespace rl
