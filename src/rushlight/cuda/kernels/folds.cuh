// Reductions, scans and softmax. The outer walk covers the rows, and the inner one runs along each.
// A team of threads shares a row. Teammates are neighbours if kAlong, and otherwise rows are.
#pragma once

#include "operands.cuh"

namespace rl::gpu {

// ---- Folds: a Total, its identity, how it takes a later element, a commutative combination ----

template <class Formula, class V, class Output>
struct ByFormula {
  using Total = V;
  RL_INLINE static V identity() { return normal(Formula::template identity<V>()); }
  template <class... Values>
  RL_INLINE static V extended(V total, int64_t, Values... values) {
    return combine(total, Formula::template apply<V>(values...));
  }
  RL_INLINE static V combine(V a, V b) { return Formula::template combine<V>(a, b); }
  template <int kWidth, class Given, class Place, class At>
  RL_INLINE static void store(const Given& given, const Place& place, int skip, const At& total) {
    Output::template store<kWidth>(given, place, skip, total);
  }
  RL_INLINE static V normal(V value) {
    if constexpr (kIsBool<V>) return V(value & 1);
    return value;
  }
};

// For logcumsumexp, with the formula of logaddexp.
template <class Formula>
struct LogarithmOfSum {
  template <class V>
  RL_INLINE static V identity() {
    return splat<V>(-HUGE_VAL);
  }
  template <class V>
  RL_INLINE static V apply(V value) {
    return value;
  }
  template <class V>
  RL_INLINE static V combine(V a, V b) {
    return Formula::template apply<V>(a, b);
  }
};

// NaN beats every number. Of equals, the first wins, or the last.
template <class V, bool kLargest, bool kLastWins, class Values, class Indices>
struct Extremum {
  struct alignas(16) Total {
    V value;
    int64_t index;
  };
  // Where the first wins, this survives only if every element equals it, and then 0 is the answer.
  RL_INLINE static Total identity() { return {extreme<V>(!kLargest), 0}; }
  // Knowing which is later spares the comparison of indices, which would bound the speed.
  RL_INLINE static Total extended(Total total, int64_t position, V value) {
    const V low = kLargest ? total.value : value, high = kLargest ? value : total.value;
    const bool wins =
        kLastWins ? isnan(value) || high >= low : !isnan(total.value) && !(high <= low);
    return wins ? Total{value, position} : total;
  }
  RL_INLINE static Total combine(Total a, Total b) {
    const bool is_tie = a.value == b.value || (isnan(a.value) && isnan(b.value));
    const bool is_beyond = isnan(b.value) || (kLargest ? b.value > a.value : b.value < a.value);
    return (is_tie ? (b.index > a.index) == kLastWins : is_beyond) ? b : a;
  }
  template <int kWidth, class Given, class Place, class At>
  RL_INLINE static void store(const Given& given, const Place& place, int skip, const At& total) {
    Values::template store<kWidth>(given, place, skip, [&](int i) { return total(i).value; });
    Indices::template store<kWidth>(given, place, skip, [&](int i) { return total(i).index; });
  }
};

// Two sums in one pass, each of a term that Terms makes from the inputs.
template <class Terms, class V, class First, class Second>
struct TwoSums {
  struct alignas(2 * sizeof(V)) Total {
    V first, second;
  };
  RL_INLINE static Total identity() { return {0, 0}; }
  template <class... Values>
  RL_INLINE static Total extended(Total total, int64_t, Values... values) {
    return combine(total, Terms::template apply<Total>(values...));
  }
  RL_INLINE static Total combine(Total a, Total b) {
    return {a.first + b.first, a.second + b.second};
  }
  template <int kWidth, class Given, class Place, class At>
  RL_INLINE static void store(const Given& given, const Place& place, int skip, const At& total) {
    First::template store<kWidth>(given, place, skip, [&](int i) { return total(i).first; });
    Second::template store<kWidth>(given, place, skip, [&](int i) { return total(i).second; });
  }
};

struct deviation_sums {
  template <class Total, class V>
  RL_INLINE static Total apply(V input, V origin) {
    return {input - origin, (input - origin) * (input - origin)};
  }
};

struct gradient_sums {
  template <class Total, class V>
  RL_INLINE static Total apply(V input, V centre, V grad, V of_first, V of_second) {
    return {grad * of_first, (input - centre) * (grad * of_second)};
  }
};

// ---- Teams ----

// Words from `first`: the team's size, a power of two; and into how many pieces a row is split.
template <bool kAlong>
struct Team {
  int size, member, step;
  int64_t pieces, piece, row;
  bool has_row;

  template <class Given>
  RL_INLINE Team(const Given& given, int first, uint32_t block = blockIdx.x) {
    size = int(given.integer(first));
    pieces = given.integer(first + 1);
    const int rows = kThreads / size;
    step = kAlong ? 1 : rows;
    member = kAlong ? threadIdx.x % size : threadIdx.x / rows;
    piece = block % uint32_t(pieces);
    row = int64_t(block / uint32_t(pieces)) * rows +
          (kAlong ? threadIdx.x / size : threadIdx.x % rows);
    // A team without a row repeats the last, since it must still reach every barrier.
    has_row = row < given.outer.count;
    row = lesser(row, given.outer.count - 1);
  }

  RL_INLINE int64_t boundary(int64_t count, int64_t index) const {
    return pieces == 1 ? count * index : lesser(count, (count + pieces - 1) / pieces * index);
  }

  // Where the total of one piece of this row is kept.
  RL_INLINE int64_t slot(int64_t index, int64_t per_row, int64_t rows) const {
    return kAlong ? row * per_row + index : index * rows + row;
  }

  template <class T, class Combine>
  RL_INLINE T total(T own, const Combine& combine) const {
    __shared__ T shared[kThreads];
    if (size == 1) return own;
    shared[threadIdx.x] = own;
    __syncthreads();
    for (int half = size / 2; half > 0; half /= 2) {
      if (member < half)
        shared[threadIdx.x] = own = combine(own, shared[threadIdx.x + half * step]);
      __syncthreads();
    }
    own = shared[threadIdx.x - member * step];
    __syncthreads();
    return own;
  }

  // Combines `carry` with the earlier members' values, and moves it on past the whole team.
  template <class Fold, class T>
  RL_INLINE T before(T own, T& carry) const {
    __shared__ T shared[kThreads];
    shared[threadIdx.x] = own;
    __syncthreads();
    for (int gap = 1; gap < size; gap *= 2) {
      if (member >= gap) own = Fold::combine(shared[threadIdx.x - gap * step], own);
      __syncthreads();
      shared[threadIdx.x] = own;
      __syncthreads();
    }
    const T earlier = member == 0 ? carry : Fold::combine(carry, shared[threadIdx.x - step]);
    carry = Fold::combine(carry, shared[threadIdx.x + (size - 1 - member) * step]);
    __syncthreads();
    return earlier;
  }
};

// ---- Kernels ----

// Vectors lie along the row if kAlong, and otherwise hold neighbouring rows. Split rows take two
// launches. Words: kOperands tensors, the pieces' totals, how many of those a row has if this is
// the second launch, and the team's.
template <class Fold, bool kAlong, int kWidth, int kOperands, class... Inputs, class Given>
RL_INLINE void reduce(const Given& given, List<Inputs...>) {
  constexpr int kResults = kAlong ? 1 : kWidth;
  using Totals = Pack<typename Fold::Total, kResults>;
  const auto combine = [](Totals a, const Totals& b) {
#pragma unroll
    for (int i = 0; i < kResults; ++i) a.lanes[i] = Fold::combine(a.lanes[i], b.lanes[i]);
    return a;
  };
  const Team<kAlong> team(given, kOperands + 2);
  const auto row = given.outer.locate(team.row);
  Totals* const partials = given.template word<Totals*>(kOperands);
  Totals own;
#pragma unroll
  for (int i = 0; i < kResults; ++i) own.lanes[i] = Fold::identity();

  if (const int64_t count = given.integer(kOperands + 1)) {
    for (int64_t i = team.member; i < count; i += team.size) {
      own = combine(own, partials[team.slot(i, count, given.outer.count)]);
    }
  } else {
    const int64_t whole = kAlong ? given.inner.elements / kWidth : given.inner.count;
    const int64_t end = team.boundary(whole, team.piece + 1);
    const auto take = [&](int64_t item, const auto&... packs) {
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        auto& total = own.lanes[i % kResults];
        total = Fold::extended(total, kAlong ? item * kWidth + i : item, packs.lanes[i]...);
      }
    };
#pragma unroll 4
    for (int64_t i = team.boundary(whole, team.piece) + team.member; i < end; i += team.size) {
      const auto place = row + given.inner.locate(i);
      take(i, Inputs::template load<kWidth>(given, place)...);
    }
    if (kAlong && kWidth > 1 && team.member == 0 && team.piece == 0) {
      const auto place = row + given.inner.locate(whole);
      for (int i = 0; i < given.inner.elements % kWidth; ++i) {
        own.lanes[0] = Fold::extended(own.lanes[0], whole * kWidth + i,
                                      Inputs::template load<1>(given, place, i).lanes[0]...);
      }
    }
  }
  own = team.total(own, combine);
  if (team.member > 0 || !team.has_row) return;
  if (team.pieces > 1) {
    partials[team.slot(team.piece, team.pieces, given.outer.count)] = own;
    return;
  }
#pragma unroll
  for (int i = 0; i < kResults; ++i) {
    Fold::template store<1>(given, row, i, [&](int) { return own.lanes[i]; });
  }
}

constexpr int kRun = 8;  // elements that a thread scans at a time; as in rushlight/cuda/_folds.py

// Scans the tile of items from `tile`, up to `end`. `carried` gets the total of the tile alone, and
// returns that of all before it.
template <class Fold, int kWidth, class Input, class Given, class Teamed, class Carried>
RL_INLINE void scan_tile(const Given& given, const Teamed& team, int64_t tile, int64_t end,
                         const Carried& carried) {
  using Total = typename Fold::Total;
  constexpr int kItems = kRun / kWidth;
  const auto row = given.outer.locate(team.row);
  const int64_t first = tile + kItems * team.member;
  Total running[kRun], own = Fold::identity(), whole = Fold::identity();
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    if (first + item >= end) break;
    const auto pack = Input::template load<kWidth>(given, row + given.inner.locate(first + item));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      own = Fold::extended(own, (first + item) * kWidth + i, pack.lanes[i]);
      running[item * kWidth + i] = own;
    }
  }
  const Total within = team.template before<Fold>(own, whole);
  const Total earlier = Fold::combine(carried(whole), within);
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    if (first + item >= end || !team.has_row) break;
    Fold::template store<kWidth>(given, row + given.inner.locate(first + item), 0, [&](int i) {
      return Fold::combine(earlier, running[item * kWidth + i]);
    });
  }
}

// Words: as for reduce, whose first launch has left the totals of the pieces if there are several.
template <class Fold, bool kAlong, int kWidth, int kOperands, class Input, class Given>
RL_INLINE void scan(const Given& given, List<Input>) {
  using Total = typename Fold::Total;
  const Team<kAlong> team(given, kOperands + 2);
  const Total* const partials = given.template word<Total*>(kOperands);
  Total carry = Fold::identity();
  for (int64_t i = team.member; i < team.piece; i += team.size) {
    carry = Fold::combine(carry, partials[team.slot(i, team.pieces, given.outer.count)]);
  }
  if (team.pieces > 1)
    carry = team.total(carry, [](Total a, Total b) { return Fold::combine(a, b); });

  const int64_t end = team.boundary(given.inner.count, team.piece + 1);
  for (int64_t tile = team.boundary(given.inner.count, team.piece); tile < end;
       tile += kRun / kWidth * team.size) {
    scan_tile<Fold, kWidth, Input>(given, team, tile, end, [&](Total whole) {
      const Total before = carry;
      carry = Fold::combine(carry, whole);
      return before;
    });
  }
}

// A total that one block passes to others. It starts as zeros.
template <class Total>
struct alignas(32) Posted {
  using Words = Pack<uint64_t, 2>;
  uint64_t words[2];
  int is_ready;

  RL_INLINE void post(Total total) volatile {
    Words bits{};
    memcpy(&bits, &total, sizeof(Total));
    words[0] = bits.lanes[0], words[1] = bits.lanes[1];
    __threadfence();
    is_ready = 1;
  }
  RL_INLINE Total wait() const volatile {
    while (!is_ready) __nanosleep(20);
    __threadfence();
    const Words bits{words[0], words[1]};
    Total total;
    memcpy(&total, &bits, sizeof(Total));
    return total;
  }
};

// A long row in one pass, with a block for each tile. Each tile posts its total, and the last of
// every kThreads posts their group's. A tile combines earlier groups and its own group's earlier
// tiles, always in the same order, so results repeat. Tiles are handed out as blocks start, so a
// block waits only for those that are running. Words: kOperands tensors, zeros for a counter and
// for the posts, the posts of one row, and the team's.
template <class Fold, bool kAlong, int kWidth, int kOperands, class Input, class Given>
RL_INLINE void scan_in_one_pass(const Given& given, List<Input>) {
  using Total = typename Fold::Total;
  __shared__ int turn;
  if (threadIdx.x == 0) turn = atomicAdd(given.template word<int*>(kOperands), 1);
  __syncthreads();
  const Team<kAlong> team(given, kOperands + 2, turn);
  volatile Posted<Total>* const tiles =
      given.template word<Posted<Total>*>(kOperands) + 1 + team.row * given.integer(kOperands + 1);
  volatile Posted<Total>* const groups = tiles + team.pieces;
  const int64_t group = team.piece / kThreads, rank = team.piece % kThreads;
  const auto combine = [](Total a, Total b) { return Fold::combine(a, b); };

  const int64_t tile = team.piece * (kRun / kWidth * kThreads);
  scan_tile<Fold, kWidth, Input>(given, team, tile, given.inner.count, [&](Total whole) {
    if (threadIdx.x == 0) tiles[team.piece].post(whole);
    Total own =
        team.member < rank ? tiles[group * kThreads + team.member].wait() : Fold::identity();
    if (rank == kThreads - 1) {
      const Total of_group = combine(team.total(own, combine), whole);
      if (threadIdx.x == 0) groups[group].post(of_group);
    }
    for (int64_t i = team.member; i < group; i += kThreads) own = combine(own, groups[i].wait());
    return team.total(own, combine);
  });
}

// Words: result and input, with dense rows; and the team's.
template <class T, bool kLogarithm, class Given>
RL_INLINE void softmax(const Given& given) {
  const Team<true> team(given, 2);
  const auto row = given.outer.locate(team.row);
  const T* const input = given.template at<T>(1, row);
  const auto each = [&](const auto& visit) {
#pragma unroll 4
    for (int64_t i = team.member; i < given.inner.count; i += team.size) visit(i);
  };
  T peak = T(-HUGE_VAL), sum = 0;
  each([&](int64_t i) { peak = fmax(peak, input[i]); });
  peak = team.total(peak, [](T a, T b) { return fmax(a, b); });
  each([&](int64_t i) { sum += exp(input[i] - peak); });
  sum = team.total(sum, [](T a, T b) { return a + b; });
  if (!team.has_row) return;
  T* const result = given.template at<T>(0, row);
  const T factor = kLogarithm ? log(sum) : 1 / sum;
  each([&](int64_t i) {
    result[i] = kLogarithm ? input[i] - peak - factor : exp(input[i] - peak) * factor;
  });
}

}  // namespace rl::gpu
