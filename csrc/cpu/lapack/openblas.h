// The OpenBLAS that is bundled with the package. It is opened by the first call that needs it.
#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "base/dtype.h"

namespace rl {

// The most threads that OpenBLAS has room for, be they its own or its callers.
inline constexpr int kMaxOpenBlasThreads = 64;
// Of CBLAS and LAPACKE alike.
inline constexpr int kColumnMajor = 102;

void* openblas_symbol(const std::string& name);

// Lives around each call into the library. A fork waits until none does.
struct OpenBlasCall {
  OpenBlasCall();
  ~OpenBlasCall();
};

// The threads that work in the library during a kernel: its own, or ours that each call it. It ends
// the process if it cannot map a buffer for each, so where memory is short there is just one.
class OpenBlasThreads {
 public:
  OpenBlasThreads(int wanted, bool are_its_own, size_t workspace);
  ~OpenBlasThreads();
  int count() const { return count_; }

 private:
  int count_;
};

// Runs `work` where the stack is deep enough for the threaded routines, in another thread if need
// be.
void on_deep_stack(const std::function<void()>& work);

// The letter that a routine's name has for its element type.
template <class T>
inline constexpr char kTypeLetter =
    kIsComplex<T> ? (sizeof(T) == 8 ? 'c' : 'z') : (sizeof(T) == 4 ? 's' : 'd');

template <size_t kSize>
struct RoutineName {
  constexpr RoutineName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize];
};

// Calls a LAPACKE routine on column-major matrices, and returns its status. There is no prototype
// to convert the arguments, so each must have exactly the type of its parameter.
template <class T, RoutineName kReal, RoutineName kComplex = kReal, class... Arguments>
int lapack(Arguments... arguments) {
  const char* name = kIsComplex<T> ? kComplex.text : kReal.text;
  static const auto routine = reinterpret_cast<int (*)(int, Arguments...)>(
      openblas_symbol(std::string("LAPACKE_") + kTypeLetter<T> + name));
  const OpenBlasCall call;
  const int status = routine(kColumnMajor, arguments...);
  if (status < 0) {
    fail(ErrorKind::Runtime, "LAPACK's ", name,
         status < -1000 ? " could not allocate its workspace" : " refused an argument", " (status ",
         status, ")");
  }
  return status;
}

}  // namespace rl
