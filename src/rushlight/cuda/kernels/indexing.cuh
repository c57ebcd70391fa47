// Kernels that follow indices. The outer walk covers the indices, broadcast together.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

// Words: kFirst other tensors, kIndices indices, the fault, its code, whether negative indices
// wrap, and for each index its dim, size and stride. False for an index that is out of range.
template <int kFirst, int kIndices, class Given, class Place>
RL_INLINE bool follow(const Given& given, const Place& place, int64_t& elements) {
  constexpr int kFault = kFirst + kIndices;
  elements = 0;
#pragma unroll
  for (int k = 0; k < kIndices; ++k) {
    const int axis = kFault + 3 + 3 * k;
    const int64_t index = *given.template at<int64_t>(kFirst + k, place);
    const int64_t size = given.integer(axis + 1);
    if (index >= size || index < (given.integer(kFault + 2) ? -size : 0)) {
      given.template word<Fault*>(kFault)->report(given.integer(kFault + 1), index,
                                                  given.integer(axis), size);
      return false;
    }
    elements += (index < 0 ? index + size : index) * given.integer(axis + 2);
  }
  return true;
}

// Two words after those of follow(): an uninitialised place, and a ticket that no other launch has.
// check_index() leaves the ticket there if an index is bad, and then nothing may be written.
template <int kFirst, int kIndices>
struct Verdict {
  static constexpr int kWord = kFirst + kIndices + 3 + 3 * kIndices;

  template <class Given>
  RL_INLINE static void refuse(const Given& given) {
    *given.template word<int64_t*>(kWord) = given.integer(kWord + 1);
  }
  template <class Given>
  RL_INLINE static bool is_refusal(const Given& given) {
    return *given.template word<int64_t*>(kWord) == given.integer(kWord + 1);
  }
};

template <class Given>
RL_INLINE void check_index(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  if (int64_t elements; !follow<0, 1>(given, given.outer.locate(thread_number()), elements)) {
    Verdict<0, 1>::refuse(given);
  }
}

// Words: result, source, and those of follow(). A bad index gives zeros.
template <class T, int kWidth, int kIndices, class Given>
RL_INLINE void gather(const Given& given) {
  using Item = Pack<T, kWidth>;
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  int64_t elements;
  *given.template at<Item>(0, place) =
      follow<2, kIndices>(given, place, elements)
          ? *reinterpret_cast<const Item*>(given.template at<T>(1, place) + elements)
          : Item{};
}

// As in rushlight/_ops/indexing/advanced.py.
enum Mode { kAssign, kAdd, kMultiply, kMaximum, kMinimum };

template <int kMode, class V, class T>
RL_INLINE T updated(T old_value, T new_value) {
  const V a = convert<V>(old_value), b = convert<V>(new_value);
  if constexpr (kMode == kAssign) {
    return new_value;
  } else if constexpr (kMode == kAdd || kMode == kMultiply) {
    return convert<T>(V(kMode == kAdd ? a + b : a * b));
  } else {
    return (kMode == kMaximum ? b > a : b < a) || b != b ? new_value : old_value;
  }
}

// An element narrower than a word shares the exchange with its neighbours.
template <int kMode, class V, class T>
RL_INLINE void update_atomically(T* target, T value) {
  using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  if constexpr (kMode == kAssign) {
    *reinterpret_cast<Pack<T, 1>*>(target) = {value};
  } else if constexpr (kMode == kAdd && std::is_among<T, float, double, int32_t>) {
    atomicAdd(target, value);
  } else if constexpr (kMode == kAdd && std::is_same_v<T, int64_t>) {
    atomicAdd(reinterpret_cast<uint64_t*>(target), uint64_t(value));
  } else {
    const uint64_t address = reinterpret_cast<uint64_t>(target);
    Word* const word = reinterpret_cast<Word*>(address & ~uint64_t(sizeof(Word) - 1));
    const int lane = address % sizeof(Word) / sizeof(T);
    for (Word seen = *word, expected = ~seen; seen != expected;) {
      auto elements = std::bit_cast<Pack<T, sizeof(Word) / sizeof(T)>>(expected = seen);
      elements.lanes[lane] = updated<kMode, V>(elements.lanes[lane], value);
      seen = atomicCAS(word, expected, std::bit_cast<Word>(elements));
    }
  }
}

// Words: values, target, those of follow(), and the verdict.
template <class T, class V, int kMode, int kIndices, class Given>
RL_INLINE void scatter(const Given& given) {
  if (thread_number() >= given.outer.count || Verdict<2, kIndices>::is_refusal(given)) return;
  const auto place = given.outer.locate(thread_number());
  if (int64_t elements; follow<2, kIndices>(given, place, elements)) {
    update_atomically<kMode, V>(given.template at<T>(1, place) + elements,
                                *given.template at<T>(0, place));
  }
}

// Words: addresses, target, those of follow(), and the verdict. A refusal gives addresses of 0.
template <class T, int kIndices, class Given>
RL_INLINE void find_addresses(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  int64_t elements;
  const bool is_valid =
      !Verdict<2, kIndices>::is_refusal(given) && follow<2, kIndices>(given, place, elements);
  *given.template at<T*>(0, place) = is_valid ? given.template at<T>(1, place) + elements : nullptr;
}

// A scatter without atomics. Words: dense vectors of sorted addresses, and of their values.
template <class T, class V, int kMode, class Given>
RL_INLINE void update_in_order(const Given& given) {
  T* const* const targets = given.template word<T**>(0);
  int64_t i = thread_number();
  if (i >= given.outer.count || !targets[i] || (i > 0 && targets[i - 1] == targets[i])) return;
  for (T* const target = targets[i]; i < given.outer.count && targets[i] == target; ++i) {
    *target = updated<kMode, V>(*target, given.template word<T*>(1)[i]);
  }
}

// Words: source, mask, the running count of the mask, result, its stride and its length.
template <class T, class Given>
RL_INLINE void compact(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  if (!*given.template at<uint8_t>(1, place)) return;
  if (const int64_t rank = *given.template at<int64_t>(2, place); rank <= given.integer(5)) {
    given.template word<T*>(3)[(rank - 1) * given.integer(4)] = *given.template at<T>(0, place);
  }
}

// A thread for each column. Words: the columns, pivots, how many, the rows, undo, the fault, its
// code.
template <class T, class Given>
RL_INLINE void swap_rows(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  T* const column = given.template at<T>(0, place);
  const int64_t count = given.integer(2), rows = given.integer(3);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = given.integer(4) ? count - 1 - i : i;
    const int64_t pivot = given.template at<int32_t>(1, place)[row];
    if (pivot < 1 || pivot > rows) {
      return given.template word<Fault*>(5)->report(given.integer(6), rows, pivot);
    }
    const T kept = column[row];
    column[row] = column[pivot - 1];
    column[pivot - 1] = kept;
  }
}

}  // namespace rl::gpu
