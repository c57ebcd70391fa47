// Binary search in sorted rows.
#include <bit>

#include "cpu/kernels/elements.h"
#include "cpu/kernels/rows.h"

namespace rl {
namespace {

// Runs several searches in step and without branches, so that their loads overlap.
// A NaN on either side sends a search to the right. That makes the result depend on which elements
// are probed, so these are the midpoints of plain bisection.
template <class T>
void search_row(Row sorted, int64_t length, Row queries, int64_t count, bool right, Row result) {
  constexpr int kTogether = 8;
  const int rounds = std::bit_width(uint64_t(length));
  for (int64_t first = 0; first < count; first += kTogether) {
    const int lanes = int(std::min<int64_t>(kTogether, count - first));
    Computed<T> wanted[kTogether];
    int64_t low[kTogether], high[kTogether];
    for (int k = 0; k < lanes; ++k) {
      wanted[k] = read<T>(queries.at(first + k)), low[k] = 0, high[k] = length;
    }
    for (int round = 0; round < rounds; ++round) {
      for (int k = 0; k < lanes; ++k) {
        const int64_t middle = (low[k] + high[k]) >> 1;
        const Computed<T> probe = read<T>(sorted.at(std::min(middle, length - 1)));
        const bool before = (probe > wanted[k]) | (!right & (probe == wanted[k]));
        const int64_t go_left = -int64_t(before | (low[k] == high[k]));
        high[k] += (middle - high[k]) & go_left;
        low[k] += (middle + 1 - low[k]) & ~go_left;
      }
    }
    for (int k = 0; k < lanes; ++k) write(result.at(first + k), low[k]);
  }
}

// Arrays: result [..., q] (int64), sorted [..., n], queries [..., q]. The last two have one real
// dtype, and their leading dims broadcast against result's. Scalars: right.
RL_KERNEL(searchsorted) {
  const Array &result = launch.arrays[0], &sorted = launch.arrays[1];
  const int64_t length = row_length(sorted), queries = row_length(result);
  const int64_t cost = 1 + 2 * std::bit_width(uint64_t(length));
  void (*search)(Row, int64_t, Row, int64_t, bool, Row) = nullptr;
  visit_reals(sorted.dtype, [&]<class T>() { search = search_row<T>; });
  const bool right = launch.flag(0);
  const auto search_rows = [&](const Rows* rows, int64_t count) {
    for (int64_t r = 0; r < count; ++r) {
      parallel_for(queries, 2 * kGrain / cost, [&](int64_t begin, int64_t end) {
        search(rows[1][r], length, rows[2][r].from(begin), end - begin, right,
               rows[0][r].from(begin));
      });
    }
  };
  for_row_groups({along_rows(result), along_rows(sorted), along_rows(launch.arrays[2])},
                 queries * cost, search_rows);
}

}  // namespace
}  // namespace rl
