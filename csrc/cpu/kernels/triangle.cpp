// Keeps one side of each matrix's diagonal.
#include "cpu/strided.h"

namespace rl {

// Arrays: result, input, of one shape and dtype, with contiguous rows. Scalars: the first diagonal
// that counts as above, and whether that side is the one kept.
RL_KERNEL(triangle) {
  const Array &result = launch.arrays[0], &input = launch.arrays[1];
  const int64_t rows = input.size(-2), columns = input.size(-1), size = itemsize(input.dtype);
  const int64_t diagonal = std::clamp(launch.integer(0), -rows, columns), bytes = columns * size;
  const bool keeps_above = launch.flag(1);
  const StridedLoop loop({result.leading(), input.leading()}, StridedLoop::kLogicalOrder);
  parallel_for(loop.numel, 2 * kGrain / columns, [&](int64_t begin, int64_t end) {
    int64_t row = begin % rows;
    loop.for_each(begin, end, [&](char* const* at) {
      const int64_t below = std::clamp<int64_t>(row + diagonal, 0, columns) * size;
      const int64_t kept = keeps_above ? below : 0, cleared = keeps_above ? 0 : below;
      std::memcpy(at[0] + kept, at[1] + kept, keeps_above ? bytes - below : below);
      std::memset(at[0] + cleared, 0, keeps_above ? below : bytes - below);
      row = row + 1 == rows ? 0 : row + 1;
    });
  });
}

}  // namespace rl
