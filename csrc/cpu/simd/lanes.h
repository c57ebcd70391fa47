// Moves evenly spaced elements into and out of a vector.
#pragma once

#include "cpu/vec.h"

namespace rl::RL_ISA {

// Reads no further than the last element that it takes.
template <class V>
RL_INLINE V load_every_other(const char* first) {
  constexpr int kCount = kLanes<V>;
  const V front = load<V>(first), back = load<V>(first + (kCount - 1) * sizeof(Lane<V>));
  constexpr auto kEven = [](int i) { return 2 * i + (2 * i >= kCount); };
  return pick_lanes<kEven>(front, back);
}

// `count` elements, `step` bytes apart, and zeros.
template <class V>
RL_INLINE V load_spaced(const char* first, int64_t step, int64_t count) {
  if (step == sizeof(Lane<V>))
    return count == kLanes<V> ? load<V>(first) : load_partial<V>(first, count);
  V value{};
  for (int64_t lane = 0; lane < count; ++lane) value[lane] = read<Lane<V>>(first + lane * step);
  return value;
}

template <class V>
RL_INLINE void store_spaced(char* first, int64_t step, V value, int64_t count) {
  if (step == sizeof(Lane<V>) && count == kLanes<V>) return store(first, value);
  for (int64_t lane = 0; lane < count; ++lane) write<Lane<V>>(first + lane * step, value[lane]);
}

// Calls body(read), where read(first) is load_spaced() with its choices already made.
template <class V, class Body>
RL_INLINE void with_reader(int64_t step, int64_t count, const Body& body) {
  constexpr int64_t kSize = sizeof(Lane<V>);
  if (count == kLanes<V> && step == kSize) return body([](const char* at) { return load<V>(at); });
  if (count == kLanes<V> && step == 2 * kSize)
    return body([](const char* at) { return load_every_other<V>(at); });
  if (step == kSize) return body([=](const char* at) { return load_partial<V>(at, count); });
  body([=](const char* at) { return load_spaced<V>(at, step, count); });
}

}  // namespace rl::RL_ISA
