// The thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

namespace rl {

constexpr int64_t divide_up(int64_t size, int64_t part) { return (size + part - 1) / part; }
constexpr int64_t round_up(int64_t size, int64_t unit) { return divide_up(size, unit) * unit; }

int thread_count();
void set_thread_count(int count);
// Applies to the calling thread, and to workers while they run its tasks.
bool set_flush_denormal(bool enabled);

void run_tasks(int64_t count, void (*task)(const void* context, int64_t index),
               const void* context);

// Runs task(0) ... task(count - 1) in any order. The caller takes part, so a stalled worker delays
// only the task that it holds. A nested call runs inline. The first exception is rethrown here.
template <class Task>
void parallel_tasks(int64_t count, const Task& task) {
  if (count <= 0) return;
  if (count == 1) return task(int64_t(0));
  run_tasks(
      count,
      [](const void* context, int64_t index) { (*static_cast<const Task*>(context))(index); },
      &task);
}

// Runs body(begin, end) over [0, size) in chunks of `grain`. The chunks do not depend on the number
// of threads, so neither do results.
template <class Body>
void parallel_for(int64_t size, int64_t grain, const Body& body) {
  grain = std::max<int64_t>(grain, 1);
  if (size <= grain) {
    if (size > 0) body(int64_t(0), size);
    return;
  }
  parallel_tasks(divide_up(size, grain),
                 [&](int64_t chunk) { body(chunk * grain, std::min(size, (chunk + 1) * grain)); });
}

// Elements of cheap work that repay handing a chunk to another thread.
inline constexpr int64_t kGrain = 16384;

}  // namespace rl
