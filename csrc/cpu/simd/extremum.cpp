// The largest or smallest element of each row, and its position.
#include <bit>

#include "cpu/kernels/order.h"
#include "cpu/kernels/rows.h"
#include "cpu/strided.h"

namespace rl::RL_ISA {
namespace {

// The smallest key so far. Keys are offered in logical order, so the first of equals stays.
struct Best {
  int64_t key, index;

  static Best none() { return {INT64_MAX, 0}; }
  void offer(int64_t other_key, int64_t other_index) {
    index = other_key < key ? other_index : index;
    key = std::min(key, other_key);
  }
};

template <class V>
RL_INLINE Lane<V> smallest_lane(V value) {
  return fold_lanes(value, [](V a, V b) { return a < b ? a : b; });
}

// A Best in each lane. Turns are counted in lanes of the key's type, which limits their number.
template <class V>
struct LaneBest {
  static constexpr int64_t kMostTurns = sizeof(Lane<V>) == 1 ? 127 : 32767;
  V key, turn;

  RL_INLINE void offer(V other_key, V other_turn) {
    turn = other_key < key ? other_turn : turn;
    key = other_key < key ? other_key : key;
  }
};

// Offers `count` elements of one row, the first of which has index `first`.
template <class Map>
void search_along(Ordering ordering, Row row, int64_t first, int64_t count, Best* result) {
  using Key = typename Map::Key;
  using V = Vec<Key>;
  const Map keys(ordering);
  Best best = *result;
  if (row.step != sizeof(Key) || count < kLanes<V>) {
    for (int64_t i = 0; i < count; ++i) best.offer(keys.at(row.at(i)), first + i);
    *result = best;
    return;
  }
  const V last = splat<V>(Map::kLast);
  for (int64_t done = 0; done < count;) {
    done = std::min(done, count - kLanes<V>);  // the last vector overlaps those before it
    const int64_t turns = std::min((count - done) / kLanes<V>, LaneBest<V>::kMostTurns);
    LaneBest<V> lanes{last, V{}};
    V turn{};
#pragma GCC unroll 2
    for (int64_t i = 0; i < turns; ++i, turn += 1) {
      lanes.offer(keys.template at<V>(row.at(done) + i * sizeof(V)), turn);
    }
    const Key key = smallest_lane(lanes.key);
    if (key < best.key) {
      const V turns_at_best = lanes.key == key ? lanes.turn : last;
      const Key first_turn = smallest_lane(turns_at_best);
      const Key lane = smallest_lane(turns_at_best == first_turn ? lane_numbers<V>() : last);
      best = {key, first + done + int64_t(first_turn) * kLanes<V> + lane};
    }
    done += turns * kLanes<V>;
  }
  *result = best;
}

// The same for a short row of floats, which compare without keys unless there is a NaN: one pass
// finds the extreme, and another its place. In a long row that would leave the memory idle.
template <class T, class Map>
void search_floats_along(Ordering ordering, Row row, int64_t first, int64_t count, Best* best) {
  using V = Vec<T>;
  constexpr int64_t kPair = 2 * kLanes<V>, kLongest = 512;
  const auto by_keys = [&] { search_along<Map>(ordering, row, first, count, best); };
  if (row.step != sizeof(T) || count < kPair || count > kLongest) return by_keys();
  const T sign = ordering.largest_first ? 1 : -1;
  const auto larger = [](V a, V b) { return a > b ? a : b; };
  const auto at = [&](int64_t i) { return load<V>(row.data + i * sizeof(T)) * sign; };
  V even = at(count - kPair), odd = at(count - kPair / 2);  // these overlap the pair before
  Mask<V> has_nan = (even != even) | (odd != odd);
  for (int64_t i = 0; i + kPair < count; i += kPair) {
    const V a = at(i), b = at(i + kPair / 2);
    even = larger(a, even), odd = larger(b, odd);
    has_nan |= (a != a) | (b != b);
  }
  if (any(has_nan)) return by_keys();
  const T top = fold_lanes(larger(even, odd), larger);
  int64_t i = 0;
  while (i + kLanes<V> < count && !any(at(i) == top)) i += kLanes<V>;
  i = std::min(i, count - kLanes<V>);
  const V places = at(i) == top ? lane_numbers<V>() : splat<V>(kLanes<V> - 1);
  const Map keys(ordering);
  best->offer(keys(std::bit_cast<typename Map::Key>(top * sign)),
              first + i + int64_t(smallest_lane(places)));
}

// The same for `width` adjacent rows, at least a vector of them, with a row in each lane.
template <class Map>
void search_across(Ordering ordering, Row row, int64_t first, int64_t count, int64_t width,
                   Best* best) {
  using Key = typename Map::Key;
  using V = Vec<Key>;
  const Map keys(ordering);
  const int64_t vectors = divide_up(width, kLanes<V>);
  const auto column = [=](int64_t k) { return std::min(k * kLanes<V>, width - kLanes<V>); };
  for (int64_t done = 0; done < count; done += LaneBest<V>::kMostTurns) {
    LaneBest<V> lanes[kMaxRowsAbreast / kLanes<V>];
    for (int64_t k = 0; k < vectors; ++k) lanes[k] = {splat<V>(Map::kLast), V{}};
    const int64_t turns = std::min(count - done, LaneBest<V>::kMostTurns);
    V turn{};
    for (int64_t i = 0; i < turns; ++i, turn += 1) {
      for (int64_t k = 0; k < vectors; ++k) {
        lanes[k].offer(keys.template at<V>(row.at(done + i) + column(k) * sizeof(Key)), turn);
      }
    }
    for (int64_t k = 0; k < vectors; ++k) {
      for (int lane = 0; lane < kLanes<V>; ++lane) {
        best[column(k) + lane].offer(lanes[k].key[lane], first + done + lanes[k].turn[lane]);
      }
    }
  }
}

// Arrays: values, indices (int64), input (any real dtype). The outputs have the shape of input's
// leading dims. Scalars: largest, and optionally row_dims (default 1): how many trailing dims form
// a row, whose elements are counted in logical order. The first of equals wins; so does the first
// NaN. Empty rows write nothing.
RL_KERNEL(arg_extremum) {
  const Array& input = launch.arrays[2];
  const Ordering ordering = Ordering::extreme(input.dtype, launch.flag(0));
  const int row_dims = std::min(input.ndim, launch.scalars.size() > 1 ? int(launch.integer(1)) : 1);
  const int bytes = itemsize(input.dtype);
  const StridedLoop row_loop({input.dims(input.ndim - row_dims, row_dims)},
                             StridedLoop::kLogicalOrder);
  const int64_t length = row_loop.numel, step = row_loop.strides[0][0];

  void (*along)(Ordering, Row, int64_t, int64_t, Best*) = nullptr;
  void (*across)(Ordering, Row, int64_t, int64_t, int64_t, Best*) = nullptr;
  visit_key_map(input.dtype,
                [&]<class Map>() { along = search_along<Map>, across = search_across<Map>; });
  if (input.dtype == DType::Float32) {
    along = search_floats_along<float, KeyMap<int32_t, Category::Float>>;
  } else if (input.dtype == DType::Float64) {
    along = search_floats_along<double, KeyMap<int64_t, Category::Float>>;
  }

  // Searches elements [begin, end) of `width` adjacent rows.
  const auto search = [&](char* row, int64_t begin, int64_t end, int64_t width, Best* best) {
    const auto search_run = [&](Row run, int64_t first, int64_t count) {
      width == 1 ? along(ordering, run, first, count, best)
                 : across(ordering, run, first, count, width, best);
    };
    std::fill_n(best, width, Best::none());
    row_loop.for_runs_from(&row, begin, end, [&](char* const* data, const int64_t*, int64_t count) {
      search_run({data[0], step}, std::exchange(begin, begin + count), count);
    });
  };

  const auto reduce = [&](const Rows* rows, int64_t count) {
    const bool abreast = rows[0].pitch == bytes && step != bytes;
    if (!abreast && row_loop.ndim == 1 && length < kGrain) {  // too short to bear any overhead
      return visit_by_size(input.dtype, [&]<class T>() {
        for (int64_t i = 0; i < count; ++i) {
          Best best = Best::none();
          along(ordering, rows[0][i], 0, length, &best);
          write(rows[1][i].data, read<T>(rows[0][i].at(best.index)));
          write(rows[2][i].data, best.index);
        }
      });
    }
    for (int64_t first = 0, width; first < count; first += width) {
      const bool fills_vector = (count - first) * bytes >= kVectorBytes;
      width = abreast && fills_vector ? std::min(count - first, kMaxRowsAbreast) : 1;
      Best best[kMaxRowsAbreast];
      const Pieces pieces(length, 4 * kGrain / width);
      // Each piece has its own stretch of `best`, so only narrow bands are divided.
      if (pieces.count == 1 || pieces.count * width > kMaxRowsAbreast) {
        search(rows[0][first].data, 0, length, width, best);
      } else {
        pieces.run([&](int64_t piece, int64_t begin, int64_t end) {
          search(rows[0][first].data, begin, end, width, best + piece * width);
        });
        for (int64_t i = width; i < pieces.count * width; ++i) {
          best[i % width].offer(best[i].key, best[i].index);
        }
      }
      for (int64_t i = 0; i < width; ++i) {
        char *const row = rows[0][first + i].data, *element;
        row_loop.locate(&row, best[i].index, 0, &element);
        visit_by_size(input.dtype,
                      [&]<class T>() { write(rows[1][first + i].data, read<T>(element)); });
        write(rows[2][first + i].data, best[i].index);
      }
    }
  };
  for_row_groups({{input.leading(row_dims), step},
                  one_per_row(launch.arrays[0]),
                  one_per_row(launch.arrays[1])},
                 length, reduce);
}

}  // namespace
}  // namespace rl::RL_ISA
