// Compaction by a mask: nonzero and masked_select.
#include "cpu/kernels/elements.h"
#include "cpu/kernels/flags.h"
#include "cpu/strided.h"

namespace rl {
namespace {

// The selected elements of one block.
struct Hits {
  const uint8_t* positions;
  int64_t count;
  int64_t first_element;  // the block's place in the walk
  int64_t first_result;   // how many were selected before it
  const char* data;       // the block, in the loop's first array
  int64_t step;
};

// Calls emit(hits) over a loop whose last array is the mask, for at most `limit` elements.
template <class Emit>
void compact(const StridedLoop& loop, int64_t limit, const Emit& emit) {
  if (limit == 0) return;
  constexpr int64_t kMaxChunks = 64;
  const int mask = loop.operands - 1;
  const int64_t grain = std::max(4 * kGrain, loop.numel / kMaxChunks + 1);
  const int64_t chunks = divide_up(loop.numel, grain);
  int64_t starts[kMaxChunks];
  starts[0] = 0;
  parallel_tasks(chunks - 1, [&](int64_t chunk) {
    int64_t found = 0;
    loop.for_runs(chunk * grain, (chunk + 1) * grain,
                  [&](char* const* data, const int64_t* steps, int64_t count) {
                    found += count_set(data[mask], steps[mask], count);
                  });
    starts[chunk + 1] = found;
  });
  for (int64_t chunk = 1; chunk < chunks; ++chunk) starts[chunk] += starts[chunk - 1];
  parallel_for(loop.numel, grain, [&](int64_t begin, int64_t end) {
    int64_t done = starts[begin / grain], element = begin;
    loop.for_runs(begin, end, [&](char* const* data, const int64_t* steps, int64_t count) {
      for (int64_t first = 0; first < count && done < limit; first += kFlagBlock) {
        uint8_t positions[kFlagBlock];
        const int64_t found = list_set(data[mask] + first * steps[mask], steps[mask],
                                       std::min(kFlagBlock, count - first), positions);
        emit(Hits{positions, std::min(found, limit - done), element + first, done,
                  data[0] + first * steps[0], steps[0]});
        done += found;
      }
      element += count;
    });
  });
}

// Arrays: result (int64, [count, mask.ndim]), mask (bool). Lists coordinates in logical order.
RL_KERNEL(nonzero) {
  const Array &result = launch.arrays[0], &mask = launch.arrays[1];
  if (mask.ndim == 0) return;
  compact(StridedLoop({mask}, StridedLoop::kLogicalOrder), result.size(0), [&](Hits hits) {
    const int64_t step = result.byte_stride(0), columns = mask.size(-1);
    // Each turn takes the hits in one row of the mask, which share all coordinates but the last.
    for (int64_t first = 0, end; first < hits.count; first = end) {
      char* const out = result.data + (hits.first_result + first) * step;
      int64_t row = (hits.first_element + hits.positions[first]) / columns;
      const int64_t shift = hits.first_element - row * columns;
      char* const last = out + (mask.ndim - 1) * result.byte_stride(1);
      for (end = first; end < hits.count && shift + hits.positions[end] < columns; ++end) {
        write<int64_t>(last + (end - first) * step, shift + hits.positions[end]);
      }
      for (int dim = mask.ndim - 2; dim >= 0; --dim) {
        const int64_t coordinate = dim > 0 ? row % mask.sizes[dim] : row;
        if (dim > 0) row /= mask.sizes[dim];
        char* const column = out + dim * result.byte_stride(1);
        for (int64_t i = 0; i < end - first; ++i) write(column + i * step, coordinate);
      }
    }
  });
}

// Arrays: result ([count]), source, mask (bool, broadcast against source). Keeps logical order.
RL_KERNEL(masked_select) {
  const Array& result = launch.arrays[0];
  const StridedLoop loop(launch.arrays.subspan(1), StridedLoop::kLogicalOrder);
  void (*copy)(Hits, char*, int64_t) = nullptr;
  visit_by_size(result.dtype, [&]<class T>() {
    copy = [](Hits hits, char* out, int64_t step) {
      for (int64_t i = 0; i < hits.count; ++i) {
        write(out + i * step, read<T>(hits.data + hits.positions[i] * hits.step));
      }
    };
  });
  const int64_t step = result.byte_stride(0);
  compact(loop, result.size(0),
          [&](Hits hits) { copy(hits, result.data + hits.first_result * step, step); });
}

}  // namespace
}  // namespace rl
