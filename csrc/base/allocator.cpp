// Small blocks come from malloc, and large ones from a cache of mapped pages.
#include "base/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "base/error.h"

namespace rl {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t(2) << 20;
// From here up, touching fresh pages costs more than the arithmetic, so freed blocks are kept.
constexpr size_t kLargeBlock = size_t(64) << 10;
constexpr size_t kCacheBytes = size_t(384) << 20;
constexpr int kCacheBlocks = 512;
// What the cache may add to the peak of the memory in use.
constexpr size_t kPeakSlack = size_t(24) << 20;
constexpr size_t kLargestRequest = size_t(1) << 60;

// AddressSanitizer sees only the blocks that it hands out itself, at their exact size.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

struct Block {
  char* address;
  size_t bytes;
};

// Oldest first, but for those that cut_from_cached() has sorted. Reuse takes the newest, which is
// the likeliest to be in the processor's cache.
Block cached[kCacheBlocks];
int cached_count = 0;
size_t cached_bytes = 0, live_bytes = 0, most_live_bytes = 0;
std::mutex cache_mutex;

// Held across fork(), so that a child never inherits a cache that is half changed.
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { cache_mutex.lock(); }, [] { cache_mutex.unlock(); }, [] { cache_mutex.unlock(); });

// Eight sizes per doubling, so that similar requests share blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

Block take_cached(int index) {
  const Block block = cached[index];
  for (int i = index + 1; i < cached_count; ++i) cached[i - 1] = cached[i];
  --cached_count;
  cached_bytes -= block.bytes;
  return block;
}

void evict_oldest() {
  const Block block = take_cached(0);
  munmap(block.address, block.bytes);
}

void* map_pages(size_t bytes) {
  // A huge page must be aligned, so more is mapped and the ends are cut off.
  const size_t slack = bytes >= kHugePage ? kHugePage - kPage : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) & (kHugePage - 1);
  char* aligned = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  if (slack > before) munmap(aligned + bytes, slack - before);
#ifdef MADV_HUGEPAGE
  madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return aligned;
}

// Joins cached neighbours, and cuts `bytes` from the smallest block that holds them.
void* cut_from_cached(size_t bytes) {
  std::ranges::sort(cached, cached + cached_count, {}, &Block::address);
  Block* best = nullptr;
  for (int i = 0; i < cached_count; ++i) {
    Block& block = cached[i];
    while (i + 1 < cached_count && block.address + block.bytes == cached[i + 1].address) {
      const size_t joined = take_cached(i + 1).bytes;
      block.bytes += joined, cached_bytes += joined;
    }
    if (block.bytes >= bytes && (!best || block.bytes < best->bytes)) best = &block;
  }
  if (!best) return nullptr;
  if (best->bytes == bytes) return take_cached(int(best - cached)).address;
  best->bytes -= bytes, cached_bytes -= bytes;
  return std::exchange(best->address, best->address + bytes);
}

void* find_or_map(size_t bytes) {
  for (int i = cached_count - 1; i >= 0; --i) {
    if (cached[i].bytes == bytes) return take_cached(i).address;
  }
  // What may stay cached beside the new block. Beyond it, pages are reused or given back.
  const size_t room =
      std::max(most_live_bytes, live_bytes + bytes) - live_bytes - bytes + kPeakSlack;
  if (void* block = cached_bytes > room ? cut_from_cached(bytes) : nullptr) return block;
  while (cached_bytes > room) evict_oldest();
  if (void* block = map_pages(bytes)) return block;
  while (cached_count > 0) evict_oldest();
  return map_pages(bytes);
}

void* allocate_large(size_t bytes) {
  std::lock_guard lock(cache_mutex);
  void* block = find_or_map(bytes);
  if (block) most_live_bytes = std::max(most_live_bytes, live_bytes += bytes);
  return block;
}

// malloc is several times quicker than aligned_alloc. The byte before the block holds the padding.
void* allocate_small(size_t bytes) {
  auto* raw = static_cast<unsigned char*>(std::malloc(bytes + kAlignment));
  if (!raw) return nullptr;
  const size_t padding = kAlignment - reinterpret_cast<uintptr_t>(raw) % kAlignment;
  raw[padding - 1] = static_cast<unsigned char>(padding);
  return raw + padding;
}

}  // namespace

void* allocate(size_t bytes) {
  void* block = nullptr;
  if (kSanitized) {
    if (posix_memalign(&block, kAlignment, bytes) != 0) block = nullptr;
  } else if (bytes < kLargeBlock) {
    block = allocate_small(bytes);
  } else if (bytes <= kLargestRequest) {
    block = allocate_large(size_class(bytes));
  }
  if (!block) fail(ErrorKind::Runtime, "not enough memory: cannot allocate ", bytes, " bytes");
  return block;
}

void release(void* block, size_t bytes) {
  if (kSanitized) return std::free(block);
  if (bytes < kLargeBlock) {
    auto* aligned = static_cast<unsigned char*>(block);
    std::free(aligned - aligned[-1]);
    return;
  }
  bytes = size_class(bytes);
  std::lock_guard lock(cache_mutex);
  live_bytes -= bytes;
  if (bytes > kCacheBytes) return void(munmap(block, bytes));
  while (cached_count == kCacheBlocks || cached_bytes + bytes > kCacheBytes) evict_oldest();
  cached[cached_count++] = {static_cast<char*>(block), bytes};
  cached_bytes += bytes;
}

}  // namespace rl
