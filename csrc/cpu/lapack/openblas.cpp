// Finds the library beside the extension, and keeps it from ending or hanging the process.
#include "cpu/lapack/openblas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <exception>

namespace rl {
namespace {

#ifdef __APPLE__
constexpr const char* kLibrary = "_openblas/lib/libscipy_openblas.dylib";
#else
constexpr const char* kLibrary = "_openblas/lib/libscipy_openblas.so";
#endif

// A buffer of 32 MB, and a thread's stack.
constexpr size_t kBytesPerThread = size_t(42) << 20;
// The threaded LU recurses with half a megabyte in each frame.
constexpr size_t kStackBytes = size_t(6) << 20;

std::atomic<int> running_calls = 0, waiting_forks = 0, reserved_threads = 0;

void* find_symbol(void* library, const std::string& name) {
  void* symbol = dlsym(library, ("scipy_" + name).c_str());
  if (!symbol) fail(ErrorKind::Runtime, "the bundled OpenBLAS has no routine ", name);
  return symbol;
}

bool can_map(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return block != MAP_FAILED && munmap(block, bytes) == 0;
}

void expect_room(size_t bytes) {
  if (can_map(bytes)) return;
  fail(ErrorKind::Runtime, "not enough memory: LAPACK needs ", bytes, " bytes to work in");
}

// OpenBLAS starts a thread for each core that the loading thread may use. Shown one, it starts none
// until it is asked to.
void* load_without_threads(const std::string& path) {
#ifdef __linux__
  cpu_set_t allowed, one;
  CPU_ZERO(&one);
  CPU_SET(std::max(sched_getcpu(), 0), &one);
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
      sched_setaffinity(0, sizeof one, &one) == 0) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return library;
  }
#endif
  return dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

// A buffer is mapped at first use, and then kept. With one in hand, a lone caller needs no more.
void map_first_buffer(void* library) {
  float one = 1;
  int pivot;
  reinterpret_cast<int (*)(int, int, int, float*, int, int*)>(
      find_symbol(library, "LAPACKE_sgetrf"))(kColumnMajor, 1, 1, &one, 1, &pivot);
}

// OpenBLAS stops its threads at a fork, and hangs if they are at work. The handler that was
// registered last runs first.
void make_forks_wait() {
  const auto before = [] {
    ++waiting_forks;
    while (running_calls > 0) usleep(100);
  };
  pthread_atfork(
      before, [] { --waiting_forks; },
      [] { waiting_forks = running_calls = reserved_threads = 0; });
}

void* open_library() {
  Dl_info extension;
  if (!dladdr(reinterpret_cast<void*>(open_library), &extension)) {
    fail(ErrorKind::Runtime, "cannot find the folder that holds the bundled OpenBLAS");
  }
  std::string path = extension.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, kLibrary);
  expect_room(3 * kBytesPerThread);  // for its code too, and the buffer that it maps as it loads
  void* library = load_without_threads(path);
  if (!library) fail(ErrorKind::Runtime, "cannot open the bundled OpenBLAS: ", dlerror());
  // NaN flows through most routines. The kernels keep it from those that it could derail.
  reinterpret_cast<void (*)(int)>(find_symbol(library, "LAPACKE_set_nancheck"))(0);
  map_first_buffer(library);
  make_forks_wait();
  return library;
}

// 0 if it is not known.
size_t stack_left() {
#ifdef __linux__
  thread_local const char* const end = [] {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &size);
      pthread_attr_destroy(&attributes);
    }
    return static_cast<const char*>(lowest);
  }();
  if (end) return static_cast<const char*>(__builtin_frame_address(0)) - end;
#endif
  return 0;
}

}  // namespace

void* openblas_symbol(const std::string& name) {
  static void* const library = open_library();
  return find_symbol(library, name);
}

OpenBlasCall::OpenBlasCall() {
  while (++running_calls, waiting_forks > 0) {
    --running_calls;
    while (waiting_forks > 0) usleep(100);
  }
}

OpenBlasCall::~OpenBlasCall() { --running_calls; }

OpenBlasThreads::OpenBlasThreads(int wanted, bool are_its_own, size_t workspace)
    : count_(std::min(wanted, kMaxOpenBlasThreads)) {
  static const auto get = reinterpret_cast<int (*)()>(openblas_symbol("openblas_get_num_threads"));
  static const auto set =
      reinterpret_cast<void (*)(int)>(openblas_symbol("openblas_set_num_threads"));
  const auto needed = [&] { return (reserved_threads + count_) * kBytesPerThread + workspace; };
  if (count_ > 1 && !can_map(needed())) count_ = 1;
  if (count_ == 1 && reserved_threads > 0) expect_room(needed());
  reserved_threads += count_;
  const int own = are_its_own ? count_ : 1;
  if (get() == own) return;
  const OpenBlasCall call;
  set(own);
}

OpenBlasThreads::~OpenBlasThreads() { reserved_threads -= count_; }

void on_deep_stack(const std::function<void()>& work) {
  if (stack_left() >= kStackBytes) return work();
  struct Task {
    const std::function<void()>& work;
    std::exception_ptr error = nullptr;
  } task{work};
  const auto run = [](void* given) -> void* {
    try {
      static_cast<Task*>(given)->work();
    } catch (...) {
      static_cast<Task*>(given)->error = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes + (1 << 20));
  pthread_t thread;
  const int status = pthread_create(&thread, &attributes, run, &task);
  pthread_attr_destroy(&attributes);
  if (status != 0)
    fail(ErrorKind::Runtime, "cannot start a thread with the stack that LAPACK needs");
  pthread_join(thread, nullptr);
  if (task.error) std::rethrow_exception(task.error);
}

}  // namespace rl
