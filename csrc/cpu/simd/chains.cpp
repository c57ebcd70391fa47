// Interprets a chain of cheap arithmetic. The value in hand is eight vectors that stay in
// registers, so choosing an instruction costs little beside doing it.
#include "cpu/fused.h"
#include "cpu/math.h"

namespace rl::RL_ISA {
namespace {

template <class V>
RL_INLINE V rounded_to_bfloat16(V value) {
  if constexpr (kIsSingle<V>) {
    const auto bits = Bits<V>(value);
    return value != value ? splat<V>(kNotANumber<V>)
                          : V((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
  }
  return value;
}

template <class V>
RL_INLINE V squared(V value) {
  return value * value;
}

// One vector may be partial: `left` elements remain from `at`.
template <class V, int kVectors>
RL_INLINE bool run_block(std::span<const Link> links, char* const* slots, int64_t at,
                         int64_t left) {
  V a{}, b{}, c{}, d{}, e{}, f{}, g{}, h{};
  const auto each = [&](const auto& step) __attribute__((always_inline)) {
    step(a, 0);
    if constexpr (kVectors > 1) step(b, 1), step(c, 2);
    if constexpr (kVectors > 3) step(d, 3), step(e, 4), step(f, 5), step(g, 6), step(h, 7);
  };
  const int64_t count = kVectors > 1 ? kLanes<V> : left;
  bool holds = true;
  for (const Link& link : links) {
    char* const data = slots[link.slot];
    // Left to itself, the compiler would spend a register on the offset of each vector.
    const auto block_of = [at](char* slot) {
      slot += at;
      asm("" : "+r"(slot));
      return slot;
    };
    char* const block = block_of(data);
#define RL_EACH(...)                                      \
  each([&]([[maybe_unused]] V& x, [[maybe_unused]] int k) \
           __attribute__((always_inline)) { __VA_ARGS__; })
#define RL_BINARY(name, value)                                                  \
  case 2 * int(Arithmetic::name):                                               \
    RL_EACH(const V y = load_some<V>(block + k * sizeof(V), count); x = value); \
    break;                                                                      \
  case 2 * int(Arithmetic::name) + 1: {                                         \
    const V y = splat<V>(read<Lane<V>>(data));                                  \
    RL_EACH(x = value);                                                         \
    break;                                                                      \
  }
#define RL_UNARY(name, ...)       \
  case 2 * int(Arithmetic::name): \
    RL_EACH(__VA_ARGS__);         \
    break;
    switch (2 * int(link.what) + link.is_repeated) {
      RL_BINARY(Load, y)
      RL_BINARY(Add, x + y)
      RL_BINARY(Subtract, x - y)
      RL_BINARY(SubtractFrom, y - x)
      RL_BINARY(Multiply, x * y)
      RL_BINARY(Divide, x / y)
      RL_BINARY(DivideInto, y / x)
      RL_BINARY(Larger, (x > y) | isnan(x) ? x : y)
      RL_BINARY(LargerSwapped, (y > x) | isnan(y) ? y : x)
      RL_BINARY(SmallerSwapped, (y < x) | isnan(y) ? y : x)
      RL_BINARY(Smaller, (x < y) | isnan(x) ? x : y)
#define RL_FIRST load_some<V>(block_of(slots[link.first_slot]) + k * sizeof(V), count)
      RL_BINARY(AddProduct, x + RL_FIRST * y)
      RL_BINARY(SubtractProduct, x - RL_FIRST * y)
      RL_BINARY(SubtractFromProduct, RL_FIRST * y - x)
      RL_BINARY(AddSquaredGap, x + squared(RL_FIRST - y))
#undef RL_FIRST
      RL_UNARY(Store, store_some(block + k * sizeof(V), x, count))
      RL_UNARY(Square, x = x * x)
      RL_UNARY(Negate, x = -x)
      RL_UNARY(Magnitude, x = abs(x))
      RL_UNARY(Root, x = sqrt(x))
      RL_UNARY(RoundToBfloat16, x = rounded_to_bfloat16(x))
      case 2 * int(Arithmetic::CheckFinite): {
        Mask<V> fails{};
        RL_EACH(fails |= !isfinite(x));
        holds &= !any(kVectors > 1 ? fails : fails & (lane_numbers<V>() < Lane<V>(count)));
        break;
      }
      default:
        __builtin_unreachable();
    }
#undef RL_UNARY
#undef RL_BINARY
#undef RL_EACH
  }
  return holds;
}

template <class T>
bool run_chain(std::span<const Link> links, char* const* slots, int64_t count) {
  using V = Vec<T>;
  bool holds = true;
  int64_t i = 0;
  for (; i + 8 * kLanes<V> <= count; i += 8 * kLanes<V>)
    holds &= run_block<V, 8>(links, slots, i * sizeof(T), 0);
  for (; i + 3 * kLanes<V> <= count; i += 3 * kLanes<V>)
    holds &= run_block<V, 3>(links, slots, i * sizeof(T), 0);
  for (; i < count; i += kLanes<V>)
    holds &= run_block<V, 1>(links, slots, i * sizeof(T), count - i);
  return holds;
}

constexpr Chains kChains{run_chain<float>, run_chain<double>};
const Registration registration("chains", Isa::RL_ISA, &kChains);

}  // namespace
}  // namespace rl::RL_ISA
