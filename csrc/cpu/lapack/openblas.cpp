// Finds the library beside the extension, and its routines by name.
#include "cpu/lapack/openblas.h"

#include <dlfcn.h>

namespace rl {
namespace {

#ifdef __APPLE__
constexpr const char* kLibrary = "_openblas/lib/libscipy_openblas.dylib";
#else
constexpr const char* kLibrary = "_openblas/lib/libscipy_openblas.so";
#endif

void* find_symbol(void* library, const std::string& name) {
  void* symbol = dlsym(library, ("scipy_" + name).c_str());
  if (!symbol) fail(ErrorKind::Runtime, "the bundled OpenBLAS has no routine ", name);
  return symbol;
}

void* open_library() {
  Dl_info extension;
  if (!dladdr(reinterpret_cast<void*>(open_library), &extension)) {
    fail(ErrorKind::Runtime, "cannot find the folder that holds the bundled OpenBLAS");
  }
  std::string path = extension.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, kLibrary);
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library) fail(ErrorKind::Runtime, "cannot open the bundled OpenBLAS: ", dlerror());
  // NaN flows through most routines. The kernels keep it from those that it could derail.
  reinterpret_cast<void (*)(int)>(find_symbol(library, "LAPACKE_set_nancheck"))(0);
  return library;
}

}  // namespace

void* openblas_symbol(const std::string& name) {
  static void* const library = open_library();
  return find_symbol(library, name);
}

void set_openblas_threads(int count) {
  static const auto get = reinterpret_cast<int (*)()>(openblas_symbol("openblas_get_num_threads"));
  static const auto set =
      reinterpret_cast<void (*)(int)>(openblas_symbol("openblas_set_num_threads"));
  count = std::min(count, kMaxOpenBlasThreads);
  if (get() != count) set(count);
}

}  // namespace rl
