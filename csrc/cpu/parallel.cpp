// One pool serves one call at a time. Its workers spin for a while, and then sleep.
#include "cpu/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "cpu/quota.h"
#include "cpu/watch.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace rl {
namespace {

constexpr int kMaxThreads = 256;
// How long a worker waits awake. The least bridges the Python between two operators, and waking a
// sleeper takes about as long. It grows while jobs keep coming soon after the worker gave up, as
// the products of one step of a model do.
constexpr std::chrono::microseconds kLeastSpin(100), kMostSpin(1600);

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(unsigned(mode)); }
void relax() { _mm_pause(); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = 1 << 24;
uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
void relax() { asm volatile("yield"); }
#else
constexpr uint64_t kFlushBits = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t) {}
void relax() {}
#endif

int default_thread_count() {
  const char* requested = std::getenv("OMP_NUM_THREADS");
  if (requested && std::atoi(requested) > 0) return std::min(std::atoi(requested), kMaxThreads);
  long long count = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  count = std::min(count, cores_in_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
  return int(std::clamp<long long>(count, 1, kMaxThreads));
}

std::atomic<int> configured_threads = 0;

// Each thread starts on a share of its own, so that from one operator to the next it meets the
// same data in its own cache. When that is done it takes from the others' shares.
struct alignas(64) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

struct Job {
  void (*task)(const void*, int64_t);
  const void* context;
  int threads;
  uint64_t float_mode;
  Share* shares;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work(int thread) {
    for (int turn = 0; turn < threads; ++turn) {
      Share& share = shares[(thread + turn) % threads];
      while (share.next.load(std::memory_order_relaxed) < share.end && !failed) {
        const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index >= share.end) break;
        try {
          Watch::poll();
          task(context, index);
        } catch (...) {
          note_failure();
        }
      }
    }
  }

  void note_failure() {
    if (!failed.exchange(true)) error = std::current_exception();
  }

  // A worker's check: it leaves a long task once the job has failed.
  static void throw_if_failed(void* job) {
    if (static_cast<Job*>(job)->failed) throw std::exception();
  }
};

class Pool {
 public:
  // False if the pool is serving another call: this thread's outer one, or another thread's.
  bool try_run(int64_t count, void (*task)(const void*, int64_t), const void* context,
               int threads) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    start_workers(threads - 1);
    for (int i = 0; i < threads; ++i) {
      shares_[i].next.store(count * i / threads, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / threads;
    }
    Job job{task, context, threads, float_mode(), shares_};
    job_ = &job;
    ++generation_;
    if (sleepers_ > 0) {
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work(0);
    job_ = nullptr;
    await_visitors(job);
    busy_.store(false, std::memory_order_release);
    if (job.error) std::rethrow_exception(job.error);
    return true;
  }

 private:
  void start_workers(int count) {
    if (workers_ >= count) return;
    sigset_t all, previous;  // signals belong to Python's threads
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ < count; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
      // The threads that did start take over the other shares.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void await_visitors(Job& job) {
    for (int spins = 0; spins < 4096 && visitors_ > 0; ++spins) relax();
    while (visitors_ > 0) {
      std::this_thread::yield();
      try {
        if (!job.failed) Watch::poll();
      } catch (...) {
        job.note_failure();
      }
    }
  }

  void await_generation_after(uint64_t seen, std::chrono::microseconds& spin) {
    const auto start = std::chrono::steady_clock::now(), deadline = start + spin;
    do {
      for (int i = 0; i < 64; ++i) {
        if (generation_ != seen) return;
        relax();
      }
      // If the core is wanted, it is better given up now than in the middle of a task.
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, [&] { return generation_ != seen; });
    --sleepers_;
    const bool came_soon = std::chrono::steady_clock::now() - start < kMostSpin;
    spin = std::clamp(came_soon ? spin * 4 : spin / 2, kLeastSpin, kMostSpin);
  }

  void serve(int thread) {
    auto spin = kLeastSpin;
    for (uint64_t seen = 0;;) {
      await_generation_after(seen, spin);
      seen = generation_;
      ++visitors_;  // before looking: the job lives on the caller's stack until visitors leave
      if (Job* job = job_; job && thread < job->threads) {
        set_float_mode(job->float_mode);
        const Watch watch(Job::throw_if_failed, job);
        job->work(thread);
      }
      --visitors_;
    }
  }

  alignas(64) std::atomic<uint64_t> generation_ = 0;  // counts jobs
  std::atomic<Job*> job_ = nullptr;
  alignas(64) std::atomic<int> visitors_ = 0;  // workers that may be looking at the job
  alignas(64) std::atomic<bool> busy_ = false;
  std::atomic<int> sleepers_ = 0;
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  Share shares_[kMaxThreads];
};

// Never destroyed, since workers outlive exit(). A forked child has no workers and starts afresh.
Pool*& pool() {
  static Pool* instance = (pthread_atfork(nullptr, nullptr, [] { pool() = new Pool; }), new Pool);
  return instance;
}

}  // namespace

int thread_count() {
  if (configured_threads == 0) configured_threads = default_thread_count();
  return configured_threads;
}

void set_thread_count(int count) { configured_threads = std::clamp(count, 1, kMaxThreads); }

bool set_flush_denormal(bool enabled) {
  set_float_mode(enabled ? float_mode() | kFlushBits : float_mode() & ~kFlushBits);
  return kFlushBits != 0;
}

void run_tasks(int64_t count, void (*task)(const void*, int64_t), const void* context) {
  const int threads = int(std::min<int64_t>(thread_count(), count));
  if (threads > 1 && pool()->try_run(count, task, context, threads)) return;
  for (int64_t index = 0; index < count; ++index) {
    Watch::poll();
    task(context, index);
  }
}

}  // namespace rl
