// Hands a loop each tile as it lies in memory, or through buffers if it cannot read that.
#include "cpu/pointwise.h"

#include "cpu/tile.h"

namespace rl {
namespace {

// Each input must be a mask, one number, or stored in the common dtype and moving along the rows.
bool suits_narrow_loop(const PointwisePlan& plan, std::span<const Array> arrays,
                       const StridedLoop& loop) {
  for (int k = 1; plan.narrow_loop && k < loop.operands; ++k) {
    const bool is_run = arrays[k].dtype == plan.common && loop.strides[0][k] != 0;
    if (!is_run && !(plan.masks >> k & 1) && arrays[k].numel() > 1) return false;
  }
  return plan.narrow_loop;
}

}  // namespace

void pointwise_kernel(const Launch& launch) {
  const auto& plan = *static_cast<const PointwisePlan*>(launch.context);
  StridedLoop loop(launch.arrays);
  if (loop.numel == 0) return;

  const bool is_narrow = suits_narrow_loop(plan, launch.arrays, loop);
  const PointwiseLoop run = is_narrow ? plan.narrow_loop : plan.loop;
  Conversion conversions[kMaxOperands];
  int widest = 0;
  bool buffered = loop.ndim > 1 && loop.sizes[0] < Tiling::kShortRow;
  for (int k = 0; k < loop.operands; ++k) {
    const Array& array = launch.arrays[k];
    const bool stays_narrow = is_narrow && (k == 0 || array.numel() > 1);
    const DType computed = plan.masks >> k & 1 ? DType::Bool
                           : stays_narrow      ? plan.common
                                               : plan.computed;
    const bool skips_common = k < plan.outputs || (plan.masks | plan.unrounded) >> k & 1;
    const DType through = k == 0 ? plan.result : skips_common ? computed : plan.common;
    conversions[k] = {array.dtype, through, computed, array.conj, array.neg};
    const int64_t step = loop.strides[0][k];
    buffered |= !conversions[k].is_identity() ||
                (step != itemsize(computed) && (step != 0 || k < plan.outputs));
    widest = std::max(widest, conversions[k].widest());
  }

  // An output whose rows overlap, as windows do, is updated a row at a time, in order.
  const bool in_order = loop.may_revisit();
  const Tiling tiling(loop, buffered ? widest : 0, in_order);
  const auto run_tile = [&](const Block* blocks, int64_t columns, int64_t rows) {
    // The loop reads runs and repeated elements of its own type. All else is staged in a buffer.
    const bool as_one_run = rows == 1 || tiling.has_short_rows();
    char* pointers[kMaxOperands];
    int64_t pitches[kMaxOperands];
    uint32_t repeated = 0, staged = 0;
    for (int k = 0; k < loop.operands; ++k) {
      const Block& block = blocks[k];
      const Conversion& conversion = conversions[k];
      const int64_t size = itemsize(conversion.computed);
      const bool is_input = k >= plan.outputs, rows_agree = rows == 1 || block.pitch == 0;
      const bool repeats = is_input && block.step == 0 && (rows_agree || !as_one_run);
      const int64_t own_columns = repeats ? 1 : columns;
      const bool rows_join = rows == 1 || block.pitch == columns * size;
      repeated |= uint32_t(repeats) << k;
      if (conversion.is_identity() &&
          (repeats || (block.step == size && (rows_join || !as_one_run)))) {
        pointers[k] = block.data;
        pitches[k] = block.pitch;
        continue;
      }
      const bool one_row = is_input && rows_agree && (repeats || !as_one_run);
      pointers[k] = tile_buffer(k);
      pitches[k] = one_row ? 0 : own_columns * size;
      staged |= 1u << k;
      if (is_input) conversion.load(pointers[k], block, own_columns, one_row ? 1 : rows);
    }
    if (as_one_run) {
      run(pointers, repeated, columns * rows);
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        run(pointers, repeated, columns);
        for (int k = 0; k < loop.operands; ++k) pointers[k] += pitches[k];
      }
    }
    for (int k = 0; k < plan.outputs; ++k) {
      if (staged >> k & 1) conversions[k].store(blocks[k], tile_buffer(k), columns, rows);
    }
  };
  const int64_t grain = plan.costly ? kGrain / 8 : kGrain * std::max(4 / widest, 1);
  tiling.for_each(in_order ? INT64_MAX : grain, run_tile);
}

// Arrays: (divisor). Scalars: the integer dtype that it is cast to. Raises if it holds a zero.
RL_KERNEL(check_divisor) {
  const Array& divisor = launch.arrays[0];
  const Conversion conversion{divisor.dtype, DType(launch.integer(0)), DType::Bool};
  StridedLoop loop({divisor});
  if (loop.numel == 0) return;
  const Tiling tiling(loop, conversion.widest());
  tiling.for_each(kGrain, [&](const Block* blocks, int64_t columns, int64_t rows) {
    conversion.load(tile_buffer(0), blocks[0], columns, rows);
    if (std::memchr(tile_buffer(0), 0, columns * rows)) {
      fail(ErrorKind::Runtime, "ZeroDivisionError: the integer divisor holds 0");
    }
  });
}

}  // namespace rl
