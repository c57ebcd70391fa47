// Compaction by a mask: nonzero and masked_select.
#include <array>

#include "cpu/kernels/elements.h"
#include "cpu/strided.h"

namespace rl {
namespace {

constexpr int64_t kBlock = 256;  // so that a position within a block fits a byte
constexpr uint64_t kEachByte = 0x0101010101010101;

// For each pattern of eight flags, the positions of those that are set, one per byte.
constexpr auto kPositions = [] {
  std::array<uint64_t, 256> table{};
  for (unsigned pattern = 0; pattern < 256; ++pattern) {
    for (int bit = 7; bit >= 0; --bit) {
      if (pattern >> bit & 1) table[pattern] = table[pattern] << 8 | bit;
    }
  }
  return table;
}();

// Eight bools as bytes of exactly 0 or 1.
uint64_t read_flags(const char* mask) {
  const uint64_t bytes = read<uint64_t>(mask), low = 0x7f * kEachByte;
  return (bytes | ((bytes & low) + low)) >> 7 & kEachByte;
}

int64_t count_flags(uint64_t flags) { return flags * kEachByte >> 56; }

int64_t count_set(const char* mask, int64_t step, int64_t count) {
  int64_t found = 0, i = 0;
  for (; step == 1 && i + 8 <= count; i += 8) found += count_flags(read_flags(mask + i));
  for (; i < count; ++i) found += read<bool>(mask + i * step);
  return found;
}

// Lists the set positions of one block, with no branch on the mask.
int64_t list_set(const char* mask, int64_t step, int64_t count, uint8_t* positions) {
  int64_t found = 0, i = 0;
  for (; step == 1 && i + 8 <= count; i += 8) {
    const uint64_t flags = read_flags(mask + i);
    const uint64_t pattern = flags * 0x0102040810204080 >> 56;
    write(positions + found, kPositions[pattern] + i * kEachByte);
    found += count_flags(flags);
  }
  for (; i < count; ++i) {
    positions[found] = uint8_t(i);
    found += read<bool>(mask + i * step);
  }
  return found;
}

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
  const int64_t chunks = (loop.numel + grain - 1) / grain;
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
      for (int64_t first = 0; first < count && done < limit; first += kBlock) {
        uint8_t positions[kBlock];
        const int64_t found = list_set(data[mask] + first * steps[mask], steps[mask],
                                       std::min(kBlock, count - first), positions);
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
