// Moves small two-dimensional blocks between strided memory and dense buffers, casting on the way.
// Loops therefore see only contiguous elements of one type, and none is compiled per pair of
// dtypes.
#pragma once

#include "cpu/strided.h"

namespace rl {

// The corner of a block, and the bytes from one column and from one row to the next.
struct Block {
  char* data;
  int64_t step, pitch;
};

inline Block transposed(Block block) { return {block.data, block.pitch, block.step}; }

[[gnu::always_inline]] inline Block block_at(Block block, int64_t row, int64_t column) {
  return {block.data + row * block.pitch + column * block.step, block.step, block.pitch};
}

// What cpu/simd/transfer.cpp provides.
struct TransferLoops {
  using Copy = void (*)(Block to, Block from, int64_t columns, int64_t rows);
  using Cast = void (*)(char* to, const char* from, int64_t count);
  Copy copy[5];                         // by log2(itemsize)
  Cast cast[kDTypeCount][kDTypeCount];  // [to][from]
};

void copy_block(int itemsize, Block to, Block from, int64_t columns, int64_t rows);
void cast_run(DType to_dtype, char* to, DType from_dtype, const char* from, int64_t count);

inline constexpr int64_t kTileBytes = 16384;

// This thread's buffer of kTileBytes for operand `index`.
char* tile_buffer(int index);

// The path of an operand's elements between memory and a loop. They round to `through` on the way.
struct Conversion {
  DType stored, through, computed;
  bool conj, neg;

  Conversion() = default;
  Conversion(DType stored, DType through, DType computed, bool conj = false, bool neg = false)
      : stored(stored), through(through), computed(computed), conj(conj), neg(neg) {}

  bool is_identity() const {
    return stored == computed && (through == stored || through == computed) && !conj && !neg;
  }
  int widest() const { return std::max({itemsize(stored), itemsize(through), itemsize(computed)}); }
  // Both need columns * rows * widest() <= kTileBytes.
  void load(char* dense, Block from, int64_t columns, int64_t rows) const;
  void store(Block to, char* dense, int64_t columns, int64_t rows) const;
};

// Cuts a loop into blocks over its two innermost dims.
class Tiling {
 public:
  // `widest` is the largest itemsize that must fit a buffer, or 0 if nothing is buffered.
  // A transposed operand's fastest dim is moved into second place in `loop`.
  Tiling(StridedLoop& loop, int widest, bool single_rows = false);

  // Whether rows are so short that a block is best treated as one run.
  bool has_short_rows() const { return loop_.sizes[0] < kShortRow; }

  // Calls visit(blocks, columns, rows) for every tile, across threads.
  template <class Visit>
  void for_each(int64_t grain, const Visit& visit) const {
    const int64_t across = divide_up(loop_.sizes[0], columns_),
                  down = divide_up(loop_.sizes[1], rows_);
    const int64_t planes = loop_.ndim <= 2 ? 1 : loop_.numel / (loop_.sizes[0] * loop_.sizes[1]);
    const auto visit_tiles = [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t band = tile / across, plane = band / down;
        const int64_t column = (tile - band * across) * columns_;
        const int64_t row = (band - plane * down) * rows_;
        char* corners[kMaxOperands];
        loop_.locate(loop_.base, plane, 2, corners);
        Block blocks[kMaxOperands];
        for (int k = 0; k < loop_.operands; ++k) {
          blocks[k] = block_at({corners[k], loop_.strides[0][k], loop_.strides[1][k]}, row, column);
        }
        visit(static_cast<const Block*>(blocks), std::min(columns_, loop_.sizes[0] - column),
              std::min(rows_, loop_.sizes[1] - row));
      }
    };
    parallel_for(across * down * planes, grain / (columns_ * rows_), visit_tiles);
  }

  static constexpr int64_t kShortRow = 16;

 private:
  const StridedLoop& loop_;
  int64_t columns_, rows_;
};

}  // namespace rl
