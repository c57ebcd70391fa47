// Drives the pool and the allocator from several threads, for ThreadSanitizer.
#include <cstdio>
#include <numeric>
#include <thread>
#include <vector>

#include "base/allocator.h"
#include "cpu/parallel.h"

namespace {

// Fills a block in tasks, some nested and some failing, and checks what the caller then sees.
bool round_is_right(int round) {
  const int64_t size = 1 + round * 7919 % 40000;
  const rl::Scratch<int64_t> block(size);
  rl::set_thread_count(2 + round % 4);
  try {
    rl::parallel_for(size, 512, [&](int64_t begin, int64_t end) {
      if (round % 5 == 0 && end == size) throw round;
      rl::parallel_for(end - begin, 128, [&](int64_t first, int64_t last) {
        std::iota(&block[begin + first], &block[begin + last], begin + first);
      });
    });
  } catch (int thrown) {
    return thrown == round;
  }
  return round % 5 != 0 &&
         std::accumulate(&block[0], &block[size], int64_t(0)) == size * (size - 1) / 2;
}

}  // namespace

int main() {
  int wrong[3] = {};
  std::vector<std::thread> callers;
  for (int& count : wrong) {
    callers.emplace_back([&count] {
      for (int round = 0; round < 1500; ++round) count += !round_is_right(round);
    });
  }
  for (std::thread& caller : callers) caller.join();
  const int total = std::accumulate(wrong, wrong + 3, 0);
  std::printf("%d wrong rounds\n", total);
  return total != 0;
}
