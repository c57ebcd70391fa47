// A stable merge sort of short, dense rows, and binary search. NaN is above every number.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

constexpr int kRun = 8;  // elements for each thread; as in rushlight/cuda/_sorting.py

template <class V, bool kDescending, class T>
RL_INLINE bool precedes(T first, T second) {
  const V a = convert<V>(kDescending ? second : first),
          b = convert<V>(kDescending ? first : second);
  return a < b || (a == a && b != b);
}

// This thread's share of a row. The outer walk counts the threads.
struct Share {
  int64_t row_start, first, count;

  RL_INLINE explicit Share(int64_t length) {
    const int64_t per_row = (length + kRun - 1) / kRun;
    row_start = thread_number() / per_row * length;
    first = thread_number() % per_row * kRun;
    count = lesser<int64_t>(kRun, length - first);
  }
};

// Each element goes to its rank within its run. Words: values, indices, input, the rows' length.
template <class T, class V, bool kDescending, class Given>
RL_INLINE void sort_runs(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const Share share(given.integer(3));
  const int64_t start = share.row_start + share.first;
  T run[kRun];
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    run[i] = given.template word<T*>(2)[start + lesser<int64_t>(i, share.count - 1)];
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    if (i >= share.count) break;
    int rank = 0;
#pragma unroll
    for (int j = 0; j < kRun; ++j) {
      rank += j < i ? !precedes<V, kDescending>(run[i], run[j])
                    : j < share.count && precedes<V, kDescending>(run[j], run[i]);
    }
    given.template word<T*>(0)[start + rank] = run[i];
    given.template word<int64_t*>(1)[start + rank] = share.first + i;
  }
}

// Merges pairs of sorted runs. Words: values and indices to write, those to read, the rows' length,
// the runs' length.
template <class T, class V, bool kDescending, class Given>
RL_INLINE void merge_runs(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const int64_t length = given.integer(4), run = given.integer(5);
  const Share share(length);
  const T* const values = given.template word<T*>(2) + share.row_start;
  const int64_t start = share.first & -(2 * run);
  const int64_t middle = lesser(start + run, length), end = lesser(middle + run, length);
  // Finds where in the left run the merge stands when it reaches this thread's first result.
  const int64_t sum = share.first + middle;  // of the two positions, all through the search
  int64_t left = sum - lesser(end, sum - start), limit = lesser(middle, share.first);
  while (left < limit) {
    const int64_t probe = (left + limit) / 2;
    if (precedes<V, kDescending>(values[sum - probe - 1], values[probe])) {
      limit = probe;
    } else {
      left = probe + 1;
    }
  }
  int64_t right = sum - left;
  for (int64_t to = share.row_start + share.first, i = 0; i < share.count; ++i) {
    const bool takes_right =
        left == middle || (right < end && precedes<V, kDescending>(values[right], values[left]));
    const int64_t from = takes_right ? right++ : left++;
    given.template word<T*>(0)[to + i] = values[from];
    given.template word<int64_t*>(1)[to + i] =
        given.template word<int64_t*>(3)[share.row_start + from];
  }
}

// Words: result, the start of each query's sorted row, queries, the rows' length and stride.
template <class T, class V, bool kRight, class Given>
RL_INLINE void search_sorted(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  const T query = *given.template at<T>(2, place);
  int64_t low = 0;
  for (int64_t high = given.integer(3); low < high;) {
    const int64_t probe = (low + high) / 2;
    const T value = given.template at<T>(1, place)[probe * given.integer(4)];
    if (kRight ? !precedes<V, false>(query, value) : precedes<V, false>(value, query)) {
      low = probe + 1;
    } else {
      high = probe;
    }
  }
  *given.template at<int64_t>(0, place) = low;
}

}  // namespace rl::gpu
