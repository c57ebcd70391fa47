// The tables of a Fourier transform, which depend only on its length and direction.
#pragma once

#include <map>
#include <memory>
#include <numbers>
#include <tuple>
#include <vector>

#include "cpu/vec.h"

namespace rl::RL_ISA {

// As in rushlight/fft/_kernels.py, which deals with lengths that have a larger prime factor.
inline constexpr int kLargestRadix = 127;

// exp(-2 pi i power / order), measured from the nearest axis so that the axes are exact.
template <class T>
Complex<T> root_of_unity(int64_t power, int64_t order) {
  const int64_t quarters = 4 * (power % order), axis = (2 * quarters + order) / (2 * order);
  const double angle = std::numbers::pi / 2 * (double(quarters - axis * order) / double(order));
  const T cosine = T(std::cos(angle)), sine = T(std::sin(angle));
  const Complex<T> turned[] = {{cosine, -sine}, {-sine, -cosine}, {-cosine, sine}, {sine, cosine}};
  return turned[axis % 4];
}

// Merges each `radix` neighbouring transforms of length `span` into one.
template <class T>
struct FourierPass {
  int radix;
  int64_t span;
  std::vector<Complex<T>> roots, twiddles;

  FourierPass(int radix, int64_t span) : radix(radix), span(span) {
    for (int j = 0; j < radix; ++j) roots.push_back(root_of_unity<T>(j, radix));
    for (int64_t k = 1; k < span; ++k) {
      for (int j = 1; j < radix; ++j) twiddles.push_back(root_of_unity<T>(j * k, radix * span));
    }
  }
};

inline int next_radix(int64_t length) {
  if (length % 8 == 0 && length % 32 != 16) return 8;  // two fours beat an eight and a two
  if (length % 4 == 0) return 4;
  for (int radix = 2; radix <= kLargestRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  fail(ErrorKind::Runtime, "the fft kernel cannot split the factor ", length);
}

template <class T>
struct FourierPlan {
  std::vector<FourierPass<T>> passes;
  // Where the passes want the real and the imaginary part of each input, counted in vectors.
  std::vector<uint32_t> slots;
  // For a real transform of twice the length, done as a complex one of this length.
  std::vector<Complex<T>> half_step_roots;

  FourierPlan(int64_t length, bool inverse) : slots(2 * length) {
    for (int64_t span = 1; span < length; span *= passes.back().radix) {
      passes.emplace_back(next_radix(length / span), span);
    }
    for (int64_t j = 0; j < length; ++j) {
      // The inverse is the forward transform of the input taken backwards.
      int64_t rest = inverse ? (length - j) % length : j, place = 0;
      for (auto pass = passes.rbegin(); pass != passes.rend(); rest /= pass++->radix) {
        place += rest % pass->radix * pass->span;
      }
      slots[2 * j] = uint32_t(2 * place), slots[2 * j + 1] = uint32_t(2 * place + 1);
    }
    for (int64_t k = 0; k <= length / 2; ++k) {
      half_step_roots.push_back(root_of_unity<T>(k, 2 * length));
    }
  }
};

// What goes between the two halves of a split transform: the root of power `row` * `k` for output
// k of each row. It is kept as a factor per block of rows times a factor per lane.
template <class T>
struct SplitTwiddles {
  static constexpr int kWidth = kLanes<Vec<T>>;
  std::vector<Complex<T>> by_block;  // [row / kWidth][k]
  std::vector<T> by_lane;            // [k][real or imaginary][row % kWidth]

  SplitTwiddles(int64_t order, int64_t rows, int64_t outputs, bool inverse)
      : by_lane(2 * kWidth * outputs) {
    const auto root = [&](int64_t power) {
      return root_of_unity<T>(inverse ? order - power % order : power, order);
    };
    for (int64_t row = 0; row < rows; row += kWidth) {
      for (int64_t k = 0; k < outputs; ++k) by_block.push_back(root(row * k));
    }
    for (int64_t k = 0; k < outputs; ++k) {
      for (int lane = 0; lane < kWidth; ++lane) {
        const Complex<T> factor = root(lane * k);
        by_lane[2 * k * kWidth + lane] = factor.real;
        by_lane[(2 * k + 1) * kWidth + lane] = factor.imag;
      }
    }
  }
};

// Each calling thread has its own tables, so there is no lock for a fork to strand.
template <class Table, class... Key>
std::shared_ptr<const Table> remembered(Key... key) {
  constexpr size_t kMostTables = 32;
  thread_local std::map<std::tuple<Key...>, std::shared_ptr<const Table>> known;
  if (const auto found = known.find({key...}); found != known.end()) return found->second;
  if (known.size() == kMostTables) known.clear();
  return known.emplace(std::tuple(key...), std::make_shared<const Table>(key...)).first->second;
}

}  // namespace rl::RL_ISA
