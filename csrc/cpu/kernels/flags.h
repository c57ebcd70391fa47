// Counts and lists the flags that are set in a run of bools, eight at a time.
#pragma once

#include <array>

#include "base/dtype.h"

namespace rl {

inline constexpr int64_t kFlagBlock = 256;  // so that a position within a block fits a byte
inline constexpr uint64_t kEachByte = 0x0101010101010101;

// For each pattern of eight flags, the positions of those that are set, one per byte.
inline constexpr auto kPositions = [] {
  std::array<uint64_t, 256> table{};
  for (unsigned pattern = 0; pattern < 256; ++pattern) {
    for (int bit = 7; bit >= 0; --bit) {
      if (pattern >> bit & 1) table[pattern] = table[pattern] << 8 | bit;
    }
  }
  return table;
}();

// Eight bools as bytes of exactly 0 or 1.
inline uint64_t read_flags(const char* mask) {
  const uint64_t bytes = read<uint64_t>(mask), low = 0x7f * kEachByte;
  return (bytes | ((bytes & low) + low)) >> 7 & kEachByte;
}

inline int64_t count_flags(uint64_t flags) { return flags * kEachByte >> 56; }

inline int64_t count_set(const char* mask, int64_t step, int64_t count) {
  int64_t found = 0, i = 0;
  for (; step == 1 && i + 8 <= count; i += 8) found += count_flags(read_flags(mask + i));
  for (; i < count; ++i) found += read<bool>(mask + i * step);
  return found;
}

// Lists the set positions of one block, with no branch on the mask.
inline int64_t list_set(const char* mask, int64_t step, int64_t count, uint8_t* positions) {
  int64_t found = 0, i = 0;
  for (; step == 1 && i + 8 <= count; i += 8) {
    const uint64_t flags = read_flags(mask + i);
    const uint64_t pattern = flags * 0x0102040810204080 >> 56;  // a bit for each byte
    write(positions + found, kPositions[pattern] + i * kEachByte);
    found += count_flags(flags);
  }
  for (; i < count; ++i) {
    positions[found] = uint8_t(i);
    found += read<bool>(mask + i * step);
  }
  return found;
}

}  // namespace rl
