// Asks the processor. The caller's instruction set has settled that the registers exist.
#include "cpu/extensions.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace rl {

#if defined(__x86_64__)

namespace {

struct Features {
  explicit Features(unsigned part) { __get_cpuid_count(7, part, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

}  // namespace

bool has_byte_dots(int vector_bytes) {
  static const bool wide = Features(0).ecx >> 11 & 1, narrow = Features(1).eax >> 4 & 1;
  return vector_bytes == 64 ? wide : vector_bytes == 32 && narrow;
}

bool has_bfloat16_dots(int vector_bytes) {
  static const bool wide = Features(1).eax >> 5 & 1;
  return vector_bytes == 64 && wide;
}

#elif defined(__aarch64__) && defined(__linux__)

bool has_byte_dots(int) { return getauxval(AT_HWCAP) >> 20 & 1; }
bool has_bfloat16_dots(int) { return getauxval(AT_HWCAP2) >> 14 & 1; }

#else

bool has_byte_dots(int) { return false; }
bool has_bfloat16_dots(int) { return false; }

#endif

}  // namespace rl
