// Each thread's current Watch, and the clock that paces it.
#include "cpu/watch.h"

#include <ctime>
#include <utility>

namespace rl {
namespace {

constinit thread_local Watch* current = nullptr;
constinit thread_local bool checking = false;

int64_t milliseconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

Watch::Watch(void (*check)(void*), void* context)
    : check_(check), context_(context), outer_(std::exchange(current, this)) {}

Watch::~Watch() { current = outer_; }

void Watch::poll() {
  Watch* watch = current;
  if (!watch || checking) return;
  const int64_t now = milliseconds();
  if (now < watch->due_ || std::exchange(watch->due_, now + 100) == 0) return;
  struct Checking {
    Checking() { checking = true; }
    ~Checking() { checking = false; }
  } scope;
  watch->check_(watch->context_);
}

bool Watch::is_checking() { return checking; }

}  // namespace rl
