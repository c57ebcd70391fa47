// Signed integer keys that compare as the elements should, so that code is shared by width.
#pragma once

#include <limits>

#include "cpu/kernels/elements.h"
#include "cpu/vec.h"

namespace rl::RL_ISA {

// Which elements come first, that is, have the smallest keys. -0.0 and 0.0 have the same key.
struct Ordering {
  DType dtype;
  bool largest_first;
  bool nan_first;

  // The order of sort(), in which NaN is above every number.
  static Ordering sorted(DType dtype, bool descending) { return {dtype, descending, descending}; }
  // The order of max() and min(), in which NaN beats every number.
  static Ordering extreme(DType dtype, bool largest) { return {dtype, largest, true}; }
};

// Maps the bits of an element, or a vector of them, to keys. Kind is Integer, Bool or Float.
template <class Bits, Category kKind>
class KeyMap {
 public:
  using Key = Bits;
  static constexpr Key kFirst = std::numeric_limits<Key>::min();
  static constexpr Key kLast = std::numeric_limits<Key>::max();

  explicit KeyMap(Ordering ordering)
      : flip_(Key((is_signed(ordering.dtype) ? 0 : kFirst) ^ -Key(ordering.largest_first))),
        nan_(ordering.nan_first ? kFirst : kLast),
        infinity_(Key(sizeof(Key) == 8                   ? 0x7ff0000000000000
                      : sizeof(Key) == 4                 ? 0x7f800000
                      : ordering.dtype == DType::Float16 ? 0x7c00
                                                         : 0x7f80)) {}

  template <class V>
  RL_INLINE V operator()(V bits) const {
    if constexpr (kKind == Category::Integer) {
      return V(bits ^ flip_);
    } else if constexpr (kKind == Category::Bool) {
      return V((bits != 0 ? splat<V>(1) : V{}) ^ flip_);
    } else {
      const V magnitude = V(bits & kLast), sign = V(bits >> (8 * sizeof(Key) - 1));
      return magnitude > infinity_ ? splat<V>(nan_) : V(V((magnitude ^ sign) - sign) ^ flip_);
    }
  }

  // The bits that a key stands for. False for those of several: the zeros, NaN, and true.
  RL_INLINE bool decode(Key key, Key& bits) const {
    bits = Key(key ^ flip_);
    if constexpr (kKind != Category::Float) return kKind == Category::Integer;
    bits = bits < 0 ? Key(kFirst | -bits) : bits;
    return bits != 0 && key != nan_;
  }

  template <class V = Key>
  RL_INLINE V at(const char* address) const {
    return (*this)(load<V>(address));
  }

 private:
  Key flip_, nan_, infinity_;
};

// Calls body<Map>() with the KeyMap for `dtype`.
template <class Body>
void visit_key_map(DType dtype, const Body& body) {
  visit_reals(dtype, [&]<class T>() {
    body.template operator()<KeyMap<IntegerOfSize<sizeof(T)>, category(kDTypeOf<T>)>>();
  });
}

}  // namespace rl::RL_ISA
