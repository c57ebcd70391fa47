// How a long kernel is interrupted.
#pragma once

#include <cstdint>
#include <ctime>
#include <utility>

namespace rl {

// While one of these lives, its thread calls `check` between tasks, ten times a second. The check
// may throw, which abandons the remaining tasks.
class Watch {
 public:
  Watch(void (*check)(void* context), void* context)
      : check_(check), context_(context), outer_(std::exchange(current_, this)) {}
  ~Watch() { current_ = outer_; }

  static void poll() {
    Watch* watch = current_;
    if (!watch) return;
    const int64_t now = milliseconds();
    if (now < watch->due_) return;
    if (std::exchange(watch->due_, now + 100) != 0) watch->check_(watch->context_);
  }

 private:
  static int64_t milliseconds() {
    timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  }

  static inline constinit thread_local Watch* current_ = nullptr;
  void (*check_)(void*);
  void* context_;
  int64_t due_ = 0;  // set by the first poll
  Watch* outer_;
};

}  // namespace rl
