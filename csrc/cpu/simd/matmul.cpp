// Matrix products: chooses a method, cuts the work into tasks, and feeds blocks to the microkernel.
// The order of every sum follows from the shapes and strides alone, never from the threads.
#include <bit>

#include "cpu/simd/packing.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kDepth = 256;            // of a block; a strip of `a` this long stays in L1
constexpr int64_t kWidthBytes = 1024;      // of a packed block of `b`, which stays in L2
constexpr int64_t kTaskRows = 1536;        // that share one packing of `b`, at most
constexpr int64_t kFewRows = 16;           // up to here, packing `b` costs more than it saves
constexpr int64_t kSweepDepth = 32;        // rows of an unpacked `b` that the prefetcher can follow
constexpr int64_t kSweepBytes = 4096;      // and how far they are followed
constexpr int64_t kNearBytes = 32768;      // a block that spans no more is as good as packed
constexpr int64_t kGatherRows = 48;        // of `a` that are made dense at a time
constexpr int64_t kTaskWork = 1 << 19;     // multiply-adds that repay a task
constexpr int64_t kTasksPerThread = 4;     // so that a stalled core delays little
constexpr int64_t kSegmentDepth = 1024;    // the least that a long sum is cut into
constexpr int64_t kSegmentedSize = 16384;  // results larger than this give enough tasks as they are
constexpr int64_t kMaxSegments = 64;

class Matmul : private Packer {
 public:
  // Of the blocks, only the strides are read. `b` may be of 16 bits beside float32.
  Matmul(DType dtype, DType b_dtype, const BlockProduct& shape)
      : Packer(dtype),
        other_(b_dtype),
        m_(shape.rows),
        n_(shape.columns),
        k_(shape.depth),
        c_(shape.c),
        a_(shape.a),
        b_(shape.b),
        start_(shape.start),
        accumulates_(shape.accumulate) {
    if (!accumulates_) choose_sides();
    choose_method();
  }

  // A small product goes from here straight to the microkernel.
  void run_whole(char* const* matrices) const {
    const BlockProduct whole = product_of(matrices);
    if (method_ == kInPlace && k_ <= depth_ && !gathers_a_ && !start_.data && writes_in_place(c_)) {
      return arithmetic_.multiply(whole, false);
    }
    for (int64_t column = 0; column < n_; column += width_) {
      run_part(part_of(whole, 0, m_, column, width_));
    }
  }

  void run(const StridedLoop& batch) const;

  // In multiply-adds, allowing for the setup, and for what a narrow product spends on memory.
  int64_t work() const { return std::max({m_ * n_, 16 * m_, 16 * n_}) * k_ + 2048; }

 private:
  enum Method {
    kPacked,   // `b` is copied into panels
    kInPlace,  // `b` is read along its rows
    kDots,     // `b` is read along its columns
  };

  const Packer& left() const { return swapped_ ? other_ : *this; }
  const Packer& right() const { return swapped_ ? *this : other_; }

  bool writes_in_place(Block c) const {
    return !converts() && (c.step == size_ || method_ == kDots);
  }
  bool repays_dots(int64_t rows) const { return rows <= kFewRows && k_ >= 16 * rows; }

  // A few columns would leave most lanes idle, so they become the rows of the transposed product.
  bool has_few_columns() const {
    if (n_ >= m_ || (n_ > 1 && 2 * n_ * size_ > kVectorBytes)) return false;
    return a_.step == stored_size_ ? repays_dots(n_) : m_ >= 32;
  }

  // A layer's weights, stored by column, would be transposed for just a few rows. On the left they
  // are read as they lie, and the rows and the result are transposed instead.
  bool has_few_rows_for_packing() const {
    const bool fills_lanes = m_ > kFewRows || m_ * size_ % (2 * kVectorBytes) == 0;
    return b_.pitch == other_.stored_size() && fills_lanes && 4 * m_ <= std::min(n_, k_);
  }

  void choose_sides() {
    if (is_complex() || !(has_few_columns() || has_few_rows_for_packing())) return;
    swapped_ = true;
    std::swap(m_, n_);
    c_ = transposed(c_), start_ = transposed(start_);
    a_ = transposed(std::exchange(b_, transposed(a_)));
  }

  void choose_method() {
    const int size_shift = std::countr_zero(uint64_t(size_));
    const auto is_near = [&](int64_t stride) {
      return std::min(k_, kDepth) * std::abs(stride) <= kNearBytes;
    };
    const int64_t b_size = right().stored_size();
    const bool has_rows = !is_complex() && b_.step == b_size, converts_b = right().converts();
    method_ = kPacked;
    depth_ = is_complex() ? kDepth / 2 : kDepth;
    width_ = kWidthBytes >> size_shift;
    // A short last block is not worth a pass.
    if (!is_complex() && kDepth < k_ && 2 * k_ <= 3 * kDepth) {
      depth_ = k_;
      width_ = width_ * 3 / 4;
    }
    if (!is_complex() && repays_dots(m_) && (b_.pitch == b_size || n_ == 1)) {
      method_ = kDots;
      depth_ = (m_ == 1 ? kTileBytes : kTileBytes / 4) >> size_shift;
      width_ = kSweepBytes >> size_shift;
    } else if (has_rows && !converts_b && is_near(b_.pitch)) {
      method_ = kInPlace;
    } else if (has_rows && m_ <= kFewRows) {
      method_ = kInPlace;
      depth_ = kSweepDepth;
      if (!converts_b) width_ = kSweepBytes >> size_shift;
    }
    const bool takes_any_step =
        method_ != kDots && !is_complex() && (is_near(a_.step) || n_ <= arithmetic_.panel_columns);
    gathers_a_ = left().converts() || (a_.step != size_ && !takes_any_step);
    gathers_b_ = method_ == kDots ? b_.pitch != b_size : converts_b || method_ == kPacked;
    dot_ = gathers_b_ ? arithmetic_.dot : right().dot_stored();
    const bool has_pairs = dtype() == DType::BFloat16 && a_.step == stored_size_ && !gathers_b_;
    if (method_ == kDots && has_pairs && paired_dot_block()) {
      dot_ = paired_dot_block();
      gathers_a_ = false;
    }
  }

  BlockProduct product_of(char* const* matrices) const {
    BlockProduct product{c_, a_, b_, m_, n_, k_, accumulates_, start_};
    if (start_.data) product.start.data = matrices[3];
    product.c.data = matrices[0];
    product.a.data = matrices[swapped_ ? 2 : 1];
    product.b.data = matrices[swapped_ ? 1 : 2];
    return product;
  }

  static BlockProduct part_of(BlockProduct product, int64_t row, int64_t rows, int64_t column,
                              int64_t columns) {
    product.c = block_at(product.c, row, column);
    if (product.start.data) product.start = block_at(product.start, row, column);
    product.a = block_at(product.a, row, 0);
    product.b = block_at(product.b, 0, column);
    product.rows = std::min(rows, product.rows - row);
    product.columns = std::min(columns, product.columns - column);
    return product;
  }

  static BlockProduct terms_of(BlockProduct product, int64_t first, int64_t count) {
    if (first > 0) product.start.data = nullptr;
    product.a = block_at(product.a, 0, first);
    product.b = block_at(product.b, first, 0);
    product.depth = std::min(count, product.depth - first);
    return product;
  }

  void run_dots(BlockProduct block, char* a_space, char* b_space) const {
    if (gathers_a_) block.a = left().gather(a_space, block.a, block.depth, block.rows);
    if (!gathers_b_) return dot_(block);
    for (int64_t column = 0; column < block.columns; column += kDotColumns) {
      BlockProduct part = part_of(block, 0, block.rows, column, kDotColumns);
      part.b = transposed(right().gather(b_space, transposed(part.b), part.depth, part.columns));
      dot_(part);
    }
  }

  void run_tiles(BlockProduct block, char* a_space, char* b_space) const {
    if (method_ == kPacked) {
      right().pack(b_space, block.b, block.columns, block.depth);
      block.b.data = b_space;
    } else if (gathers_b_) {
      block.b = right().gather(b_space, block.b, block.columns, block.depth);
    }
    const int64_t rows = gathers_a_ ? kGatherRows : block.rows;
    for (int64_t row = 0; row < block.rows; row += rows) {
      BlockProduct part = part_of(block, row, rows, 0, block.columns);
      if (gathers_a_) part.a = left().gather(a_space, part.a, part.depth, part.rows);
      if (is_complex()) {
        part.a.step /= 2;
        part.columns *= 2;
        part.depth *= 2;
      }
      arithmetic_.multiply(part, method_ == kPacked);
    }
  }

  void begin_sums(const BlockProduct& part) const {
    if (!converts()) return copy_block(size_, part.c, part.start, part.columns, part.rows);
    for (int64_t row = 0; row < part.rows; ++row) {
      gather(block_at(part.c, row, 0).data, block_at(part.start, row, 0), part.columns, 1);
    }
  }

  // Fills part.c, which holds the computed type, for at most width_ columns.
  void sum_blocks(const BlockProduct& part) const {
    const int64_t line = std::min(depth_, part.depth) * size_;
    const int64_t b_lines = method_ == kDots ? kDotColumns : part.columns * arithmetic_.parts;
    const Buffer<char> a_space(gathers_a_ ? std::min(part.rows, kGatherRows) * line : 0);
    const Buffer<char> b_space(gathers_b_ ? b_lines * line : 0);
    // The tiles can add a start that is contiguous, and otherwise it is copied in first.
    const bool copies_start =
        part.start.data && (method_ == kDots || converts() || part.start.step != size_);
    if (copies_start) begin_sums(part);
    for (int64_t first = 0; first < part.depth; first += depth_) {
      BlockProduct block = terms_of(part, first, depth_);
      block.accumulate |= first > 0 || copies_start;
      if (first > 0 && first % (32 * depth_) == 0) Watch::poll();
      if (method_ == kDots) {
        run_dots(block, a_space.data(), b_space.data());
      } else {
        run_tiles(block, a_space.data(), b_space.data());
      }
    }
  }

  void run_part(BlockProduct part) const {
    if (writes_in_place(part.c)) return sum_blocks(part);
    const Buffer<char> sums(part.rows * part.columns * size_);
    const Block result = std::exchange(part.c, dense(sums.data(), part.columns));
    sum_blocks(part);
    scatter(result, part.c, part.columns, part.rows);
  }

  // Sums dense partial results into the first, as a row of ones times the stack of them.
  void add_segments(char* partials, int64_t segments, Block result) const {
    const Block stack = dense(partials, m_ * n_);
    const Block ones{static_cast<char*>(const_cast<void*>(arithmetic_.one)), 0, 0};
    arithmetic_.multiply({stack, ones, stack, 1, m_ * n_ * arithmetic_.parts, segments, false},
                         false);
    for (int64_t row = 0; row < m_; ++row) {
      for (int64_t column = 0; column < n_; column += width_) {
        const int64_t columns = std::min(width_, n_ - column);
        char* sums = block_at(dense(partials, n_), row, column).data;
        scatter(block_at(result, row, column), dense(sums, columns), columns, 1);
      }
    }
  }

  const Packer other_;  // of the second factor, before any swap
  int64_t m_, n_, k_;
  Block c_, a_, b_, start_;  // strides only, and whether there is a start
  bool accumulates_, swapped_ = false, gathers_a_, gathers_b_;
  Method method_;
  DotBlock dot_;
  int64_t depth_, width_;  // of a block
};

void Matmul::run(const StridedLoop& batch) const {
  if (work() <= kTaskWork) {
    return parallel_for(batch.numel, kTaskWork / work(), [&](int64_t begin, int64_t end) {
      batch.for_each(begin, end, [&](char* const* matrices) { run_whole(matrices); });
    });
  }

  // A small result of long sums is shared out by cutting the sums into segments.
  int64_t segment = k_;
  if (batch.numel * m_ * n_ <= kSegmentedSize) {
    const int64_t count = std::min({k_ / kSegmentDepth, work() / kTaskWork, kMaxSegments});
    if (count > 1) segment = round_up(divide_up(k_, count), kDepth);
  }
  const int64_t segments = divide_up(k_, segment), sums = batch.numel * segments;

  // Cuts fall between tiles, so they change no result. Cutting the rows repeats the packing of `b`,
  // which costs about twice as much as reading `a` again, and more where it transposes.
  const int64_t repacking = method_ == kPacked && b_.step != right().stored_size() ? 6 : 2;
  const int64_t unit = method_ == kDots ? kDotColumns : arithmetic_.panel_columns;
  const int64_t threads = thread_count();
  const int64_t repaid = work() / segments / kTaskWork;
  const int64_t wanted = std::min(divide_up(threads > 1 ? kTasksPerThread * threads : 1, sums),
                                  repaid > threads ? repaid / threads * threads : repaid);
  int64_t down = divide_up(m_, kTaskRows), across = divide_up(n_, width_);
  while (down * across < wanted) {
    const bool rows_divide = m_ / down >= kGatherRows, columns_divide = n_ / across > unit;
    if (!rows_divide && !columns_divide) break;
    ++(rows_divide && (!columns_divide || m_ / down > repacking * n_ / across) ? down : across);
  }
  const int64_t rows = down == 1 ? m_ : round_up(divide_up(m_, down), kTileRows);
  const int64_t columns = round_up(divide_up(n_, across), unit);
  down = divide_up(m_, rows);
  across = divide_up(n_, columns);

  const int64_t partial_bytes = segments > 1 ? m_ * n_ * size_ : 0;
  const Buffer<char> partials(sums * partial_bytes);
  const auto product_at = [&](int64_t index) {
    char* matrices[kMaxOperands];
    batch.locate(batch.base, index, 0, matrices);
    return product_of(matrices);
  };
  parallel_tasks(sums * down * across, [&](int64_t task) {
    const int64_t band = task / across, sum = band / down;
    BlockProduct whole = terms_of(product_at(sum / segments), sum % segments * segment, segment);
    if (segments > 1) whole.c = dense(partials.data() + sum * partial_bytes, n_);
    const BlockProduct part =
        part_of(whole, band % down * rows, rows, task % across * columns, columns);
    segments > 1 ? sum_blocks(part) : run_part(part);
  });
  for (int64_t index = 0; segments > 1 && index < batch.numel; ++index) {
    add_segments(partials.data() + index * segments * partial_bytes, segments, product_at(index).c);
  }
}

// An empty sum is zero, which is all zero bits in every dtype.
void clear_rows(const Array& result) {
  const StridedLoop rows({result.leading()});
  rows.for_each(0, rows.numel, [&](char* const* row) {
    std::memset(row[0], 0, result.size(-1) * itemsize(result.dtype));
  });
}

// A dim of size 1 counts as contiguous.
Block layout_of(const Array& array) {
  const auto stride = [&](int dim) { return array.size(dim) == 1 ? 1 : array.stride(dim); };
  return {array.data, stride(-1) * itemsize(array.dtype), stride(-2) * itemsize(array.dtype)};
}

}  // namespace

void multiply_matrices(DType dtype, const BlockProduct& product) {
  char* const matrices[] = {product.c.data, product.a.data, product.b.data, product.start.data};
  Matmul(dtype, dtype, product).run_whole(matrices);
}

// result = a @ b, plus a fourth array if there is one and `a` has columns, over any batch dims.
// The result's rows are contiguous. All have one dtype, but `b` may be of 16 bits beside float32.
RL_KERNEL(matmul) {
  const Array &result = launch.arrays[0], &a = launch.arrays[1], &b = launch.arrays[2];
  arithmetic_for(result.dtype);  // which refuses others
  if (result.numel() == 0) return;
  if (a.size(-1) == 0) return clear_rows(result);

  const Array& start = launch.arrays.back();
  const Matmul matmul(
      result.dtype, b.dtype,
      {layout_of(result), layout_of(a), layout_of(b), result.size(-2), result.size(-1), a.size(-1),
       false, launch.arrays.size() > 3 ? layout_of(start) : Block{}});
  if (result.ndim == 2 && matmul.work() <= kTaskWork) {
    char* const matrices[] = {result.data, a.data, b.data, start.data};
    return matmul.run_whole(matrices);
  }
  matmul.run(StridedLoop({result.leading(2), a.leading(2), b.leading(2), start.leading(2)}));
}

}  // namespace rl::RL_ISA
