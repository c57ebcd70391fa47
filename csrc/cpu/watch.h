// How a long kernel is interrupted.
#pragma once

#include <cstdint>

namespace rl {

// While one of these lives, poll() on its thread calls `check`, at most ten times a second. The
// check may throw, which abandons the kernel. The pool polls between tasks.
class Watch {
 public:
  // A task that may have more elements than this polls for itself.
  static constexpr int64_t kStretch = 1 << 22;

  Watch(void (*check)(void* context), void* context);
  ~Watch();

  static void poll();
  // Whether this thread is inside a check, which may run kernels of its own. Those are not watched.
  static bool is_checking();

 private:
  void (*check_)(void*);
  void* context_;
  int64_t due_ = 0;  // in milliseconds; set by the first poll
  Watch* outer_;
};

}  // namespace rl
