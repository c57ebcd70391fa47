// Chooses the instruction set, and keeps the list of what is registered.
#include "cpu/kernel.h"

#include <algorithm>
#include <cstdlib>

namespace rl {
namespace {

constinit const Registration* registrations = nullptr;

Isa processor_isa() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("f16c")) {
    return Isa::baseline;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return wide ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa choose_isa() {
  const char* requested = std::getenv("RUSHLIGHT_ISA");
  if (!requested || !*requested) return processor_isa();
  for (Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (std::string_view(requested) == name_of(isa)) return std::min(isa, processor_isa());
  }
  fail(ErrorKind::Value, "RUSHLIGHT_ISA must be baseline, avx2 or avx512, not '", requested, "'");
}

}  // namespace

Registration::Registration(const char* name, Isa isa, Kernel kernel)
    : name(name), isa(isa), kernel(kernel), next(registrations) {
  registrations = this;
}

Registration::Registration(const char* name, Isa isa, const void* table, uint32_t dtypes)
    : name(name), isa(isa), table(table), dtypes(dtypes), next(registrations) {
  registrations = this;
}

Isa active_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

const char* name_of(Isa isa) {
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "baseline";
}

const Registration* find_registered(std::string_view name, uint32_t dtypes) {
  const Isa limit = active_isa();
  const Registration* best = nullptr;
  for (const Registration* entry = registrations; entry; entry = entry->next) {
    const bool is_better = entry->isa <= limit && (!best || entry->isa > best->isa);
    if (is_better && (entry->dtypes & dtypes) == dtypes && name == entry->name) best = entry;
  }
  return best;
}

}  // namespace rl
