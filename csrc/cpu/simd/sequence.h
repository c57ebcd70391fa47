// How samplers read their parameters and write their results.
#pragma once

#include "cpu/kernels/elements.h"
#include "cpu/simd/generator.h"
#include "cpu/strided.h"

namespace rl::RL_ISA {

inline constexpr int64_t kBlock = Generator::kBlock;

// An array seen as a row of T in logical order.
template <class T>
class Sequence {
 public:
  explicit Sequence(const Array& array)
      : loop_({array}, StridedLoop::kLogicalOrder), dtype_(array.dtype) {}

  int64_t size() const { return loop_.numel; }

  [[gnu::noinline]] void put(int64_t first, const T* values, int64_t total) const {
    const auto put_run = [&](char* const* data, const int64_t* steps, int64_t count) {
      char* const out = data[0];
      const int64_t step = steps[0];
      const T* const in = std::exchange(values, values + count);
      if (is_dense_run(step)) return void(std::memcpy(out, in, count * sizeof(T)));
      visit_reals(dtype_, [=]<class To>() {
        for (int64_t i = 0; i < count; ++i) write(out + i * step, convert<To>(in[i]));
      });
    };
    loop_.for_runs(first, first + total, put_run);
  }

  [[gnu::noinline]] void get(int64_t first, T* values, int64_t total) const {
    const auto get_run = [&](char* const* data, const int64_t* steps, int64_t count) {
      T* const out = std::exchange(values, values + count);
      if (is_dense_run(steps[0])) return void(std::memcpy(out, data[0], count * sizeof(T)));
      visit_floats(dtype_, [&]<class From>() {
        for (int64_t i = 0; i < count; ++i) out[i] = convert<T>(read<From>(data[0] + i * steps[0]));
      });
    };
    loop_.for_runs(first, first + total, get_run);
  }

  // Fills elements [0, end) from produce(values, first, count), a block at a time.
  template <class Produce>
  void fill(int64_t end, const Produce& produce) const {
    for (int64_t first = 0; first < end; first += kBlock) {
      alignas(64) T values[kBlock];
      const int64_t count = std::min(kBlock, end - first);
      produce(values, first, count);
      put(first, values, count);
    }
  }

 private:
  bool is_dense_run(int64_t step) const { return dtype_ == kDTypeOf<T> && step == sizeof(T); }

  StridedLoop loop_;
  DType dtype_;
};

}  // namespace rl::RL_ISA
