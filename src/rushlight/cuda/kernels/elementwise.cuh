// Kernels in which each element is on its own. The outer walk covers the elements.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

struct Identity {
  template <class V>
  RL_INLINE static V apply(V value) {
    return value;
  }
};

template <int kWhich, class V, int kCount>
RL_INLINE V output(const std::array<V, kCount>& results) {
  return results[kWhich];
}
template <int kWhich, class V>
RL_INLINE V output(V result) {
  return result;
}

// The results of a fused formula, which may differ in type.
template <class First, class Rest>
struct Several {
  First first;
  Rest rest;
};
template <class First, class... Rest>
RL_INLINE auto several(First first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Several<First, int>{first, 0};
  } else {
    return Several<First, decltype(several(rest...))>{first, several(rest...)};
  }
}
template <int kWhich, class First, class Rest>
RL_INLINE auto output(Several<First, Rest> results) {
  if constexpr (kWhich == 0) {
    return results.first;
  } else {
    return output<kWhich - 1>(results.rest);
  }
}

// The outputs are the first operands, so an operand's index is its place among the results.
template <class Formula, class V, int kWidth, class... Outputs, class Given, class Place,
          class... Packs>
RL_INLINE void finish_item(const Given& given, const Place& place, int skip, List<Outputs...>,
                           const Packs&... inputs) {
  const auto at = [&](int lane) { return Formula::template apply<V>(inputs.lanes[lane]...); };
  const auto store = [&]<class Output>(Output) {
    Output::template store<kWidth>(given, place, skip,
                                   [&](int i) { return output<Output::kPosition>(at(i)); });
  };
  (store(Outputs{}), ...);
}

// A thread takes kTurns items, and reads them all before it writes, to keep the memory busy.
template <class Formula, class V, int kWidth, int kTurns, class Outputs, class... Inputs,
          class Given>
RL_INLINE void pointwise(const Given& given, Outputs outputs, List<Inputs...>) {
  const int64_t first = int64_t(blockIdx.x) * (kThreads * kTurns);
  if ((first + kThreads * kTurns) * kWidth > given.outer.elements) {
#pragma unroll 1
    for (int64_t i = first * kWidth + threadIdx.x; i < given.outer.elements; i += kThreads) {
      const auto place = given.outer.locate(i / kWidth);
      finish_item<Formula, V, 1>(given, place, i % kWidth, outputs,
                                 Inputs::template load<1>(given, place, i % kWidth)...);
    }
    return;
  }
  decltype(given.outer.locate(0)) places[kTurns];
#pragma unroll
  for (int turn = 0; turn < kTurns; ++turn) {
    places[turn] = given.outer.locate(first + turn * kThreads + threadIdx.x);
  }
  const auto load_all = [&](auto input) {
    std::array<decltype(input.template load<kWidth>(given, places[0])), kTurns> packs;
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      packs.items[turn] = input.template load<kWidth>(given, places[turn]);
    }
    return packs;
  };
  [&](const auto&... loaded) {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      finish_item<Formula, V, kWidth>(given, places[turn], 0, outputs, loaded[turn]...);
    }
  }(load_all(Inputs{})...);
}

// Words: result, start, step.
template <class T, class Number, class Given>
RL_INLINE void arange(const Given& given) {
  const int64_t i = thread_number();
  if (i >= given.outer.count) return;
  const Number value = given.template word<Number>(1) + Number(i) * given.template word<Number>(2);
  *given.template at<T>(0, given.outer.locate(i)) = convert<T>(value);
}

// Words: a mask that should be all true, the fault, its code.
template <class Given>
RL_INLINE void require(const Given& given) {
  const int64_t i = thread_number();
  if (i < given.outer.count && !*given.template at<uint8_t>(0, given.outer.locate(i))) {
    given.template word<Fault*>(1)->report(given.integer(2));
  }
}

// The products that cuBLAS lacks. Words: result, and the two factors with an inner dim to sum over.
template <class T, class Given>
RL_INLINE void integer_product(const Given& given) {
  if (thread_number() >= given.outer.count) return;
  const auto place = given.outer.locate(thread_number());
  uint64_t total = 0;
  for (int64_t i = 0; i < given.inner.count; ++i) {
    const auto term = place + given.inner.locate(i);
    total += uint64_t(*given.template at<T>(1, term)) * uint64_t(*given.template at<T>(2, term));
  }
  *given.template at<T>(0, place) = T(total);
}

}  // namespace rl::gpu
