// Runs a grid on one core. Each thread of a block is a fibre, and a barrier passes to the next one.
#include <ucontext.h>

#include <cstring>

extern "C" {
struct Index {
  unsigned x;
} threadIdx, blockIdx;
}

namespace {

constexpr int kMostThreads = 256, kStackBytes = 1 << 16;
ucontext_t scheduler, fibres[kMostThreads];
char stacks[kMostThreads][kStackBytes];
bool is_waiting[kMostThreads];
void (*kernel)(const void*);
alignas(16) char argument[32768];

void start(unsigned thread) {
  getcontext(&fibres[thread]);
  fibres[thread].uc_stack.ss_sp = stacks[thread];
  fibres[thread].uc_stack.ss_size = kStackBytes;
  fibres[thread].uc_link = &scheduler;
  makecontext(&fibres[thread], [] { kernel(argument); }, 0);
}

bool resume(unsigned thread) {
  threadIdx.x = thread;
  is_waiting[thread] = false;
  swapcontext(&scheduler, &fibres[thread]);
  return is_waiting[thread];
}

// False if some threads left while others waited at a barrier, which would hang a GPU.
bool run_block(unsigned threads) {
  unsigned waiting = 0;
  for (unsigned thread = 0; thread < threads; ++thread) start(thread), waiting += resume(thread);
  while (waiting == threads) {
    // Backwards this time, so that a missing barrier shows whichever way the data flows.
    waiting = 0;
    for (unsigned thread = threads; thread-- > 0;) waiting += resume(thread);
  }
  return waiting == 0;
}

}  // namespace

extern "C" void __syncthreads() {
  is_waiting[threadIdx.x] = true;
  swapcontext(&fibres[threadIdx.x], &scheduler);
}

extern "C" unsigned __match_any_sync(unsigned, int value) {
  static int values[kMostThreads];
  values[threadIdx.x] = value;
  __syncthreads();
  unsigned peers = 0;
  for (unsigned lane = 0; lane < 32; ++lane) {
    peers |= unsigned(values[threadIdx.x / 32 * 32 + lane] == value) << lane;
  }
  __syncthreads();
  return peers;
}

extern "C" bool run_grid(void (*entry)(const void*), unsigned blocks, unsigned threads,
                         const char* bytes, unsigned size, bool has_barriers) {
  kernel = entry;
  std::memcpy(argument, bytes, size);
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    if (has_barriers && !run_block(threads)) return false;
    for (threadIdx.x = 0; !has_barriers && threadIdx.x < threads; ++threadIdx.x) kernel(argument);
  }
  return true;
}
