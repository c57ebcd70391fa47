// The buffers that blocks pass through, their casts, and the shape of a tile.
#include "cpu/tile.h"

#include <bit>

#include "base/allocator.h"
#include "cpu/watch.h"

namespace rl {
namespace {

// Two more than the operands, for the steps of a conversion.
constexpr int kBuffers = kMaxOperands + 2;
// Offsets the buffers from one another, so that they do not compete for the same cache sets.
constexpr int64_t kBufferPitch = kTileBytes + 320;
constexpr int64_t kTransposedRows = 64;

const TransferLoops& transfer_loops() {
  static const void* loops = find_registered("transfer")->table;
  return *static_cast<const TransferLoops*>(loops);
}

// Applies the lazy bits to dense elements.
void flip_signs(const Conversion& conversion, char* data, int64_t count) {
  visit_any(conversion.stored, [&]<class T>() {
    for (int64_t i = 0; i < count; ++i, data += sizeof(T)) {
      T value = read<T>(data);
      if constexpr (kIsComplex<T>) {
        using Part = decltype(T::real);
        if (conversion.neg) value.real = Part(-value.real);
        if (conversion.neg != conversion.conj) value.imag = Part(-value.imag);
      } else if constexpr (!std::is_same_v<T, bool>) {
        if (conversion.neg) value = T(-value);
      }
      write(data, value);
    }
  });
}

void cast_through(DType to_dtype, char* to, DType through, DType from_dtype, const char* from,
                  int64_t count) {
  if (through == to_dtype || through == from_dtype) {
    return cast_run(to_dtype, to, from_dtype, from, count);
  }
  char* rounded = tile_buffer(kBuffers - 1);
  cast_run(through, rounded, from_dtype, from, count);
  cast_run(to_dtype, to, through, rounded, count);
}

}  // namespace

void copy_block(int itemsize, Block to, Block from, int64_t columns, int64_t rows) {
  transfer_loops().copy[std::countr_zero(unsigned(itemsize))](to, from, columns, rows);
}

void cast_run(DType to_dtype, char* to, DType from_dtype, const char* from, int64_t count) {
  transfer_loops().cast[int(to_dtype)][int(from_dtype)](to, from, count);
}

char* tile_buffer(int index) {
  thread_local const Scratch<char> buffers(kBuffers * kBufferPitch);
  if (Watch::is_checking()) [[unlikely]] {  // the interrupted kernel still has data in those
    thread_local const Scratch<char> spares(kBuffers * kBufferPitch);
    return spares.data() + index * kBufferPitch;
  }
  return buffers.data() + index * kBufferPitch;
}

void Conversion::load(char* dense, Block from, int64_t columns, int64_t rows) const {
  const int size = itemsize(stored);
  if (is_identity()) return copy_block(size, {dense, size, columns * size}, from, columns, rows);
  const bool is_run = from.step == size && (rows == 1 || from.pitch == columns * size);
  char* source = from.data;
  if (!is_run || conj || neg) {
    source = tile_buffer(kBuffers - 2);
    copy_block(size, {source, size, columns * size}, from, columns, rows);
    if (conj || neg) flip_signs(*this, source, columns * rows);
  }
  cast_through(computed, dense, through, stored, source, columns * rows);
}

void Conversion::store(Block to, char* dense, int64_t columns, int64_t rows) const {
  const int size = itemsize(stored);
  if (!is_identity()) {
    const bool is_run = to.step == size && (rows == 1 || to.pitch == columns * size);
    char* target = is_run ? to.data : tile_buffer(kBuffers - 2);
    cast_through(stored, target, through, computed, dense, columns * rows);
    if (conj || neg) flip_signs(*this, target, columns * rows);
    if (is_run) return;
    dense = target;
  }
  copy_block(size, to, {dense, size, columns * size}, columns, rows);
}

Tiling::Tiling(StridedLoop& loop, int widest, bool single_rows) : loop_(loop) {
  bool transposed = false;
  for (int k = 0; k < loop.operands && !transposed && !single_rows; ++k) {
    int fastest = 0;
    for (int dim = 1; dim < loop.ndim; ++dim) {
      const int64_t stride = std::abs(loop.strides[dim][k]);
      if (stride != 0 && stride < std::abs(loop.strides[fastest][k])) fastest = dim;
    }
    transposed = fastest != 0;
    if (fastest > 1) loop.swap_dims(1, fastest);
  }
  // Half a buffer keeps several operands in the first-level cache; a transposition needs it all.
  int64_t area = widest ? kTileBytes / 2 / widest : kGrain;
  int64_t widest_row = area;
  if (transposed) {
    area = kTileBytes / (widest ? widest : 4);
    widest_row = area / std::min(loop.sizes[1], kTransposedRows);
  }
  columns_ = std::min(loop.sizes[0], widest_row);
  rows_ = single_rows ? 1 : std::min(loop.sizes[1], area / columns_);
}

}  // namespace rl
