// An LSTM layer along a whole sequence. Samples never meet, so each task takes a few of them
// through every step, and no thread waits for another on the way.
#include "cpu/math.h"
#include "cpu/simd/lanes.h"
#include "cpu/simd/packing.h"

namespace rl::RL_ISA {
namespace {

constexpr int64_t kDepth = 256;  // terms in a block of a product

// The arrays of a launch. Each is contiguous, and all but the weight are (time, batch, features).
enum Operand { kWeight, kGates, kCells, kHiddens, kGateGrad, kHiddenGrad, kCellGrad };

template <class T>
class Lstm {
 public:
  explicit Lstm(const Launch& launch)
      : arrays_(launch.arrays),
        steps_(arrays_[kGates].size(0)),
        width_(arrays_[kCells].size(2)),
        panels_(arrays_[kWeight].numel() * kSize) {}

  // The gates start as the input's share of their sums. Cells and hiddens have the first state.
  void forward() const {
    pack({arrays_[kWeight].data, width_ * kSize, kSize}, width_, 4 * width_);
    for_samples([&](int64_t first, int64_t count) {
      for (int64_t time = 0; time < steps_; ++time) {
        multiply(rows(kGates, time, first), rows(kHiddens, time, first), count, width_, 4 * width_,
                 true);
        for_features(first, count, [&](const auto& get, const auto& set) {
          const V input = sigmoid(get(kGates, time, 0)), forget = sigmoid(get(kGates, time, 1));
          const V candidate = tanh(get(kGates, time, 2)), output = sigmoid(get(kGates, time, 3));
          const V cell = forget * get(kCells, time, 0) + input * candidate;
          set(kGates, time, 0, input), set(kGates, time, 1, forget);
          set(kGates, time, 2, candidate), set(kGates, time, 3, output);
          set(kCells, time + 1, 0, cell), set(kHiddens, time + 1, 0, output * tanh(cell));
        });
      }
    });
  }

  // kHiddens holds the outputs' gradients. kHiddenGrad and kCellGrad hold one step each: they start
  // as the gradients of the last state, and end as those of the first.
  void backward() const {
    pack({arrays_[kWeight].data, kSize, width_ * kSize}, 4 * width_, width_);
    for_samples([&](int64_t first, int64_t count) {
      for (int64_t time = steps_ - 1; time >= 0; --time) {
        for_features(first, count, [&](const auto& get, const auto& set) {
          const V input = get(kGates, time, 0), forget = get(kGates, time, 1);
          const V candidate = get(kGates, time, 2), output = get(kGates, time, 3);
          const V hidden = get(kHiddens, time, 0) + get(kHiddenGrad, 0, 0);
          const V squashed_cell = tanh(get(kCells, time + 1, 0));
          const V cell =
              get(kCellGrad, 0, 0) + hidden * output * (1 - squashed_cell * squashed_cell);
          set(kGateGrad, time, 0, cell * candidate * input * (1 - input));
          set(kGateGrad, time, 1, cell * get(kCells, time, 0) * forget * (1 - forget));
          set(kGateGrad, time, 2, cell * input * (1 - candidate * candidate));
          set(kGateGrad, time, 3, hidden * squashed_cell * output * (1 - output));
          set(kCellGrad, 0, 0, cell * forget);
        });
        multiply(rows(kHiddenGrad, 0, first), rows(kGateGrad, time, first), count, 4 * width_,
                 width_, false);
      }
    });
  }

 private:
  using V = Vec<T>;
  static constexpr int64_t kSize = sizeof(T);

  RL_INLINE static V sigmoid(V sum) { return 1 / (1 + exp(-sum)); }

  Block rows(Operand operand, int64_t time, int64_t sample) const {
    const Array& array = arrays_[operand];
    const int64_t pitch = array.size(2) * kSize;
    return {array.data + (time * array.size(1) + sample) * pitch, kSize, pitch};
  }

  template <class Body>
  void for_samples(const Body& body) const {
    const int64_t batch = arrays_[kGates].size(1);
    const int64_t share = std::clamp<int64_t>(divide_up(batch, thread_count()), 4, 8 * kTileRows);
    parallel_for(batch, share, [&](int64_t begin, int64_t end) { body(begin, end - begin); });
  }

  // Calls body(get, set) for each vector of features. Both take an operand, a time and a gate.
  template <class Body>
  RL_INLINE void for_features(int64_t first, int64_t samples, const Body& body) const {
    Watch::poll();
    for (int64_t sample = first; sample < first + samples; ++sample) {
      for (int64_t feature = 0; feature < width_; feature += kLanes<V>) {
        const int64_t count = std::min<int64_t>(kLanes<V>, width_ - feature);
        const auto at = [&](Operand operand, int64_t time, int gate) {
          return rows(operand, time, sample).data + (gate * width_ + feature) * kSize;
        };
        body([&](auto... place) { return load_spaced<V>(at(place...), kSize, count); },
             [&](Operand operand, int64_t time, int gate, V value) {
               store_spaced(at(operand, time, gate), kSize, value, count);
             });
      }
    }
  }

  void pack(Block matrix, int64_t depth, int64_t columns) const {
    parallel_for(depth, kDepth, [&](int64_t first, int64_t end) {
      Packer(kDTypeOf<T>)
          .pack(&panels_[first * columns * kSize], block_at(matrix, first, 0), columns,
                end - first);
    });
  }

  void multiply(Block result, Block left, int64_t count, int64_t depth, int64_t columns,
                bool adds) const {
    for (int64_t first = 0; first < depth; first += kDepth) {
      const Block panels{&panels_[first * columns * kSize], 0, 0};
      multiply_block<T>({result, block_at(left, 0, first), panels, count, columns,
                         std::min(kDepth, depth - first), adds || first > 0},
                        true);
    }
  }

  std::span<const Array> arrays_;
  int64_t steps_, width_;
  Scratch<char> panels_;
};

// Arrays, all float32 or all float64, and none empty: the first four of Operand.
RL_KERNEL(lstm) {
  visit<float, double>(launch.arrays[0].dtype, [&]<class T>() { Lstm<T>(launch).forward(); });
}

// Arrays: all of Operand.
RL_KERNEL(lstm_gradients) {
  visit<float, double>(launch.arrays[0].dtype, [&]<class T>() { Lstm<T>(launch).backward(); });
}

}  // namespace
}  // namespace rl::RL_ISA
