// The Mersenne Twister, working on the bytes that get_rng_state() returns.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numbers>

#include "cpu/vec.h"

namespace rl {

// One lock serves every generator and instruction set. It is held across fork(), so that a child
// never inherits a state that is half written.
inline std::mutex generator_mutex;
inline const int generator_fork_handlers =
    pthread_atfork([] { generator_mutex.lock(); }, [] { generator_mutex.unlock(); },
                   [] { generator_mutex.unlock(); });

}  // namespace rl

namespace rl::RL_ISA {

// Holds the lock while it lives, and leaves the state advanced by what was drawn.
class Generator {
 public:
  // The most values that one call of a drawing method may ask for.
  static constexpr int64_t kBlock = 512;

  explicit Generator(const Array& state) : lock_(generator_mutex), state_(bytes_of(state)) {
    const int64_t left = read<int32_t>(state_ + kLeftAt);
    const uint64_t position = read<uint64_t>(state_ + kPositionAt);
    if (left < 1 || left > kWords || position > uint64_t(kWords + 1 - left)) {
      fail(ErrorKind::Runtime, "the generator's state is invalid: it has ", left - 1,
           " words left at position ", position);
    }
    position_ = position;
    available_ = left - 1;
  }

  ~Generator() {
    write(state_ + kLeftAt, int32_t(available_ + 1));
    write(state_ + kPositionAt, position_);
    if (!copied_) return;
    char* const stored = state_ + kWordsAt;
    for (int i = 0; i < kWords; i += kLanes<Stored>) {
      store(stored + 8 * i, cast_lanes<uint64_t>(load<Packed>(words_ + i)));
    }
  }

  static void seed(const Array& state, uint64_t seed) {
    const std::lock_guard lock(generator_mutex);
    char* const bytes = bytes_of(state);
    std::memset(bytes, 0, kStateBytes);
    write(bytes, seed);
    write<int32_t>(bytes + kLeftAt, 1);
    write<int32_t>(bytes + kSeededAt, 1);
    uint32_t word = uint32_t(seed);
    for (int i = 0; i < kWords; ++i) {
      write<uint64_t>(bytes + kWordsAt + 8 * i, word);
      word = 1812433253u * (word ^ word >> 30) + (i + 1);
    }
  }

  [[gnu::noinline]] void draw(uint32_t* out, int64_t count) {
    while (count > 0) {
      if (available_ == 0) refill();
      const int64_t taken = std::min(count, available_), first = position_;
      int64_t i = 0;
      if (copied_) {
        for (; i + kLanes<Words> <= taken; i += kLanes<Words>) {
          store(out + i, temper(load<Words>(words_ + first + i)));
        }
        for (; i < taken; ++i) out[i] = temper(words_[first + i]);
      } else {
        for (; i < taken; ++i) out[i] = temper(read<uint32_t>(state_ + kWordsAt + 8 * (first + i)));
      }
      position_ += taken, available_ -= taken;
      out += taken, count -= taken;
    }
  }

  void draw(uint64_t* out, int64_t count) {
    uint32_t halves[2 * kBlock];
    draw(halves, 2 * count);
    map_words<uint64_t>(halves, out, count, [](auto pair) { return pair << 32 | pair >> 32; });
  }

  // Uniform in [0, 1), from the low 24 bits of a word.
  void draw(float* out, int64_t count) {
    uint32_t words[kBlock];
    draw(words, count);
    map_words<int32_t>(words, out, count,
                       [](auto word) { return cast_lanes<float>(word & 0xffffff) * 0x1p-24f; });
  }

  // Uniform in [0, 1), from the low 53 bits of two words. Few processors convert vectors of 64-bit
  // integers, so each word is laid in the mantissa of a power of two, which is then subtracted.
  void draw(double* out, int64_t count) {
    uint32_t halves[2 * kBlock];
    draw(halves, 2 * count);
    map_words<uint64_t>(halves, out, count, []<class V>(V pair) {
      using Real = WithLanes<double, V>;
      const V high = (pair & 0x1fffff) | std::bit_cast<uint64_t>(0x1p31);
      const V low = pair >> 32 | std::bit_cast<uint64_t>(0x1p-1);
      return (std::bit_cast<Real>(high) - 0x1p31) + (std::bit_cast<Real>(low) - 0x1p-1);
    });
  }

  double uniform() {
    double value;
    draw(&value, 1);
    return value;
  }

  // Draws from 1 to `most` uniform numbers, of which put_back() can return all but the first.
  int64_t draw_ahead(double* out, int64_t most) {
    const int64_t count = std::clamp<int64_t>(available_ / 2, 1, most);
    draw(out, count);
    return count;
  }

  void put_back(int64_t count) { position_ -= 2 * count, available_ += 2 * count; }

  // Box and Muller's method gives two at a time. The second waits in the state.
  template <class Source>
  double normal(Source& source) {
    if (read<int32_t>(state_ + kHasSpareAt)) {
      const double spare = read<double>(state_ + kSpareAt);
      write(state_ + kSpareAt, 0.0);
      write<int32_t>(state_ + kHasSpareAt, 0);
      return spare;
    }
    const double angle = 2 * std::numbers::pi * source.uniform();
    const double radius = std::sqrt(-2 * std::log1p(-source.uniform()));
    write(state_ + kSpareAt, radius * std::sin(angle));
    write<int32_t>(state_ + kHasSpareAt, 1);
    return radius * std::cos(angle);
  }

 private:
  using Words = Vec<uint32_t>;
  using Stored = Vec<uint64_t>;
  using Packed = Vec<uint32_t, kLanes<Stored>>;

  static constexpr int kWords = 624, kLag = 397, kStateBytes = 5056;
  static constexpr int kLeftAt = 8, kSeededAt = 12, kPositionAt = 16, kWordsAt = 24;
  static constexpr int kSpareAt = 5024, kHasSpareAt = 5040;

  static char* bytes_of(const Array& state) {
    if (state.dtype != DType::UInt8 || state.ndim != 1 || state.size(0) != kStateBytes ||
        state.stride(0) != 1) {
      fail(ErrorKind::Runtime, "a generator's state must be ", kStateBytes, " contiguous bytes");
    }
    return state.data;
  }

  template <class V>
  RL_INLINE static V temper(V word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680u;
    word ^= word << 15 & 0xefc60000u;
    return word ^ word >> 18;
  }

  template <class From, class To, class Map>
  RL_INLINE static void map_words(const uint32_t* words, To* out, int64_t count, const Map& map) {
    for_vectors<From>(count, [&]<class V>(int64_t i) {
      store(out + i, map(load<V>(words + i * (sizeof(From) / sizeof(uint32_t)))));
    });
  }

  // The state keeps each word in 64 bits. They are packed only here, so a short draw is cheap.
  void refill() {
    for (int i = 0; !copied_ && i < kWords; i += kLanes<Stored>) {
      store(words_ + i, cast_lanes<uint32_t>(load<Stored>(state_ + kWordsAt + 8 * i)));
    }
    const auto twist = [this](int i, int lagged) {
      const Words joined =
          (load<Words>(words_ + i) & 0x80000000u) | (load<Words>(words_ + i + 1) & 0x7fffffffu);
      store(words_ + i, load<Words>(words_ + lagged) ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0dfu));
    };
    twist(0, kLag);
    store(words_ + kWords, load<Words>(words_));  // for the loads that wrap around
    int i = kLanes<Words>;
    for (; i + kLag < kWords; i += kLanes<Words>) twist(i, i + kLag);
    for (; i < kWords; i += kLanes<Words>) twist(i, i + kLag - kWords);
    copied_ = true, position_ = 0, available_ = kWords;
  }

  std::lock_guard<std::mutex> lock_;
  char* state_;
  int64_t position_, available_;
  bool copied_ = false;  // whether `words_`, and not the state, holds the current words
  alignas(64) uint32_t words_[kWords + kLanes<Words>];
};

}  // namespace rl::RL_ISA
