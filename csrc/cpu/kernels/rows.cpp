// Groups rows into tasks. It is compiled once, and not for each kernel.
#include "cpu/kernels/rows.h"

#include "cpu/strided.h"

namespace rl {

void walk_row_groups(std::initializer_list<RowOperand> operands, int64_t row_cost,
                     void (*body)(const void*, const Rows*, int64_t), const void* context) {
  if (row_cost == 0) return;
  constexpr int kMostOperands = 4;
  Array leading[kMostOperands]{};
  int count = 0;
  for (const RowOperand& operand : operands) leading[count++] = operand.leading;
  const StridedLoop loop(std::span(leading, count));
  int64_t grain = 2 * kGrain / row_cost;
  if (loop.numel > grain &&
      Rows{nullptr, operands.begin()->step, loop.strides[0][0]}.interleaved()) {
    // Such rows share cache lines, so each thread takes a wide band of them.
    const int64_t share = round_up(loop.numel / thread_count(), 64);
    grain = std::max(grain, std::clamp<int64_t>(share, 64, kMaxRowsAbreast));
  } else if (grain > 4) {
    grain -= grain % 4;  // scans take four rows at a time
  }
  loop.parallel_runs(grain, [&](char* const* data, const int64_t* pitches, int64_t row_count) {
    Rows rows[kMostOperands];
    for (int k = 0; k < count; ++k) rows[k] = {data[k], operands.begin()[k].step, pitches[k]};
    body(context, rows, row_count);
  });
}

}  // namespace rl
