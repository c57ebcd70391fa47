// Copies and casts between any two layouts, and fills with a number.
#include "cpu/tile.h"

namespace rl {
namespace {

// Copying is cheap, so another thread pays off later than for arithmetic.
constexpr int64_t kCopyGrain = 2 * kGrain;

bool is_one_run(const Array& to, const Array& from) {
  if (to.ndim != from.ndim) return false;
  int64_t expected = 1;
  for (int dim = to.ndim - 1; dim >= 0; --dim) {
    if (to.sizes[dim] != from.sizes[dim]) return false;
    if (to.sizes[dim] != 1 && (to.strides[dim] != expected || from.strides[dim] != expected)) {
      return false;
    }
    expected *= to.sizes[dim];
  }
  return true;
}

void copy_array(const Array& to, const Array& from) {
  const int64_t numel = to.numel();
  if (numel == 0) return;
  const bool conj = to.conj != from.conj, neg = to.neg != from.neg;
  const int size = itemsize(to.dtype);
  if (!conj && !neg && is_one_run(to, from)) {
    return parallel_for(numel, kCopyGrain, [&](int64_t begin, int64_t end) {
      cast_run(to.dtype, to.data + begin * size, from.dtype,
               from.data + begin * itemsize(from.dtype), end - begin);
    });
  }
  StridedLoop loop({to, from});
  if (!conj && !neg && to.dtype == from.dtype) {
    const Tiling tiling(loop, 0);
    return tiling.for_each(kCopyGrain, [&](const Block* blocks, int64_t columns, int64_t rows) {
      copy_block(size, blocks[0], blocks[1], columns, rows);
    });
  }
  const Conversion source{from.dtype, to.dtype, to.dtype, from.conj, from.neg};
  const Conversion target{to.dtype, to.dtype, to.dtype, to.conj, to.neg};
  const Tiling tiling(loop, source.widest());
  tiling.for_each(kGrain, [&](const Block* blocks, int64_t columns, int64_t rows) {
    char* dense = tile_buffer(0);
    source.load(dense, blocks[1], columns, rows);
    target.store(blocks[0], dense, columns, rows);
  });
}

}  // namespace

// Arrays: (target, source). The source broadcasts, and may have another dtype.
RL_KERNEL(copy) { copy_array(launch.arrays[0], launch.arrays[1]); }

// Arrays: (target). Scalars: the value.
RL_KERNEL(fill) {
  const Array& target = launch.arrays[0];
  char value[kMaxItemsize];
  launch.scalars[0].store(value, target.dtype);
  if (const int64_t numel = target.numel();
      numel <= kGrain && !target.conj && !target.neg && is_one_run(target, target)) {
    const int size = itemsize(target.dtype);
    return copy_block(size, {target.data, size, 0}, {value, 0, 0}, numel, 1);
  }
  copy_array(target, {value, nullptr, nullptr, 0, target.dtype});
}

}  // namespace rl
