// Sorting and selection along the last dim, for every real dtype. All of it follows the order of a
// stable sort in which NaN is the largest number. Outputs must not overlap the input.
#include <mutex>
#include <optional>

#include "base/allocator.h"
#include "cpu/kernels/flags.h"
#include "cpu/kernels/order.h"
#include "cpu/kernels/radix.h"
#include "cpu/watch.h"

namespace rl::RL_ISA {
namespace {

// Reads rows as unsigned keys, counted from `lowest`. Only this depends on the dtype.
template <class Word>
class KeyReader {
 public:
  explicit KeyReader(Ordering ordering, uint64_t lowest = 0)
      : ordering_(ordering), lowest_(lowest) {
    visit_key_map(ordering.dtype,
                  [&]<class Map>() { read_ = read_keys<Map>, write_ = write_run<Map>; });
  }

  // Calls body(keys, first, count) for the blocks that make up elements [begin, end).
  template <class Body>
  void for_blocks(Row row, int64_t begin, int64_t end, const Body& body) const {
    for (int64_t first = begin; first < end; first += kFlagBlock) {
      if (first % Watch::kStretch >= Watch::kStretch - kFlagBlock) Watch::poll();
      Word keys[kFlagBlock];
      const int64_t count = std::min(kFlagBlock, end - first);
      read_(ordering_, lowest_, row.from(first), count, keys);
      body(keys, first, count);
    }
  }

  void load_items(Row row, int64_t length, Item<Word>* items) const {
    Pieces(length).run([&](int64_t, int64_t begin, int64_t end) {
      for_blocks(row, begin, end, [items](const Word* keys, int64_t first, int64_t count) {
        for (int64_t i = 0; i < count; ++i) items[first + i] = {keys[i], Word(first + i)};
      });
    });
  }

  // Writes row `r` of the results. `rows` holds input, values and indices.
  void write_items(const Item<Word>* items, int64_t count, const Rows* rows, int64_t r) const {
    Pieces(count).run([&](int64_t, int64_t begin, int64_t end) {
      write_(*this, items + begin, end - begin, rows[0][r], rows[1][r].from(begin),
             rows[2][r].from(begin));
    });
  }

 private:
  // Values come from the keys where those remember them, which spares a leap into the input.
  template <class Map>
  static void write_run(const KeyReader& reader, const Item<Word>* items, int64_t count, Row input,
                        Row values, Row indices) {
    using Key = typename Map::Key;
    const Map keys(reader.ordering_);
    const uint64_t lowest = reader.lowest_;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = items[i].index;
      Key bits;
      if (!keys.decode(Key(Key(items[i].key + lowest) ^ Map::kFirst), bits))
        bits = read<Key>(input.at(index));
      write(values.at(i), bits);
      write(indices.at(i), index);
    }
  }

  template <class Map>
  static void read_keys(Ordering ordering, uint64_t lowest, Row row, int64_t count, Word* out) {
    using Key = typename Map::Key;
    const Map keys(ordering);
    const auto convert_at = [&]<class V>(int64_t i) {
      const V key = V(keys.template at<V>(row.at(i)) ^ Map::kFirst);
      store(out + i, cast_lanes<Word>(cast_lanes<std::make_unsigned_t<Key>>(key)) - Word(lowest));
    };
    if constexpr (sizeof(Key) == 4 && sizeof(Word) == 4) {  // the baseline compares no wider lanes
      if (row.step == sizeof(Key)) return for_vectors<Key>(count, convert_at);
    }
    for (int64_t i = 0; i < count; ++i) convert_at.template operator()<Key>(i);
  }

  Ordering ordering_;
  uint64_t lowest_;
  void (*read_)(Ordering, uint64_t, Row, int64_t, Word*) = nullptr;
  void (*write_)(const KeyReader&, const Item<Word>*, int64_t, Row, Row, Row) = nullptr;
};

// Calls body(reader) with the narrowest words that hold input's keys and indices.
template <class Body>
void with_reader(const Array& input, bool descending, const Body& body) {
  const Ordering ordering = Ordering::sorted(input.dtype, descending);
  if (itemsize(input.dtype) <= 4 && row_length(input) <= UINT32_MAX) {
    body(KeyReader<uint32_t>(ordering));
  } else {
    body(KeyReader<uint64_t>(ordering));
  }
}

// 64-bit integers seldom need their width, and narrow items sort with half the memory traffic.
// Returns a reader of such items if all of input's keys lie close enough together.
std::optional<KeyReader<uint32_t>> narrowed_reader(const Array& input, bool descending) {
  const int64_t length = row_length(input);
  if (itemsize(input.dtype) != 8 || is_inexact(input.dtype)) return {};
  if (length < kGrain || length > UINT32_MAX) return {};
  const Ordering ordering = Ordering::sorted(input.dtype, descending);
  const KeyReader<uint64_t> reader(ordering);
  std::mutex mutex;
  uint64_t lowest = UINT64_MAX, highest = 0;
  for_row_groups({along_rows(input)}, length, [&](const Rows* rows, int64_t row_count) {
    Pieces(length).run([&](int64_t, int64_t begin, int64_t end) {
      uint64_t low = UINT64_MAX, high = 0;
      const auto widen = [&](const uint64_t* keys, int64_t, int64_t count) {
        for (int64_t i = 0; i < count; ++i)
          low = std::min(low, keys[i]), high = std::max(high, keys[i]);
      };
      for (int64_t r = 0; r < row_count; ++r) reader.for_blocks(rows[0][r], begin, end, widen);
      const std::lock_guard lock(mutex);
      lowest = std::min(lowest, low), highest = std::max(highest, high);
    });
  });
  if (highest - lowest > UINT32_MAX) return {};
  return KeyReader<uint32_t>(ordering, lowest);
}

// Calls finish(sorted items, rows, r) for each row of a launch of (values, indices, input).
template <class Word, class Finish>
void for_sorted_rows(const Launch& launch, const KeyReader<Word>& reader,
                     RowOperand (*output)(const Array&), const Finish& finish) {
  const int64_t length = row_length(launch.arrays[2]);
  const auto sort_rows = [&](const Rows* rows, int64_t count) {
    const Buffer<Item<Word>> items(length), spare(length);
    for (int64_t r = 0; r < count; ++r) {
      reader.load_items(rows[0][r], length, items.data());
      sort_items(items.data(), length, spare.data());
      finish(items.data(), rows, r);
    }
  };
  for_row_groups({along_rows(launch.arrays[2]), output(launch.arrays[0]), output(launch.arrays[1])},
                 8 * length, sort_rows);
}

// Drops all but the `wanted` first items in sorted order, and returns the last key among them.
// Items are in the order of their indices, before and after.
template <class Word>
Word keep_first(Item<Word>* items, int64_t size, int64_t wanted, Item<Word>* spare) {
  const Item<Word> last = select_item(items, size, wanted - 1, spare);
  for (int64_t i = 0, kept = 0; i < size; ++i) {
    const Item<Word> item = items[i];
    items[kept] = item;
    kept += (item.key < last.key) | ((item.key == last.key) & (item.index <= last.index));
  }
  return last.key;
}

// How many candidates gather before they are thinned out, and the space that this takes.
int64_t candidate_limit(int64_t wanted) { return 2 * wanted + 8; }
int64_t candidate_room(int64_t wanted) { return candidate_limit(wanted) + 16; }

// Leaves in `items` the `wanted` first of elements [begin, end), which are at least as many.
// Once a few are known, nearly every element fails one comparison with the worst of them.
template <class Word>
void find_first(const KeyReader<Word>& reader, Row row, int64_t begin, int64_t end, int64_t wanted,
                Item<Word>* items, Item<Word>* spare) {
  const int64_t limit = candidate_limit(wanted);
  int64_t size = std::min(limit, end - begin);
  reader.load_items(row.from(begin), size, items);
  for (int64_t i = 0; i < size; ++i) items[i].index += Word(begin);
  Word bound = keep_first(items, size, wanted, spare);
  begin += std::exchange(size, wanted);
  reader.for_blocks(row, begin, end, [&](const Word* keys, int64_t first, int64_t count) {
    using V = Vec<Word>;
    constexpr int64_t kGroup = 2 * kLanes<V>;
    for (int64_t group = 0; group < count; group += kGroup) {
      if (group + kGroup <= count &&
          !any((load<V>(keys + group) < bound) | (load<V>(keys + group + kLanes<V>) < bound))) {
        continue;
      }
      for (int64_t i = group; i < std::min(group + kGroup, count); ++i) {
        items[size] = {keys[i], Word(first + i)};
        size += keys[i] < bound;
      }
      if (size < limit) continue;
      // In a row that rises, every element would get in. Its end tells which need not.
      if (first + group < begin + wanted + kGroup && end - begin > 3 * limit) {
        reader.load_items(row.from(end - wanted), wanted, spare);
        const Word worst = std::ranges::max(std::span(spare, wanted), {}, &Item<Word>::key).key;
        if (worst < bound) bound = worst + 1;
      }
      bound = std::min(bound, keep_first(items, std::exchange(size, wanted), wanted, spare));
    }
  });
  if (size > wanted) keep_first(items, size, wanted, spare);
}

// Guesses from a sample two keys that lie either side of `rank`, and loads only the items between
// them. Returns their number and adjusts `rank`, or returns 0 if the guess was wrong.
template <class Word>
int64_t load_near_rank(const KeyReader<Word>& reader, Row row, int64_t length, int64_t& rank,
                       Item<Word>* items) {
  constexpr int64_t kSample = 2048, kMargin = 80;      // three and a half standard deviations
  const int64_t spacing = (length / kSample - 1) | 1;  // odd, to miss the commonest periods
  const int64_t size = length / spacing, expected = std::min(rank / spacing, size - 1);
  reader.load_items({row.data, row.step * spacing}, size, items);
  const auto sampled = [&](int64_t at) { return select_item(items, size, at, items + size).key; };
  const Word low = expected < kMargin ? 0 : sampled(expected - kMargin);
  const Word high = expected + kMargin >= size ? ~Word(0) : sampled(expected + kMargin);

  const Pieces pieces(length);
  int64_t below[Pieces::kMost] = {}, kept[Pieces::kMost] = {};
  pieces.run([&](int64_t piece, int64_t begin, int64_t end) {
    int64_t lower = 0;
    Item<Word>* next = items + begin;
    reader.for_blocks(row, begin, end, [&, low, high](Word* keys, int64_t first, int64_t count) {
      // Few keys are between the two, so they are flagged by vectors and then listed.
      uint8_t is_near[kFlagBlock];
      Word below_here = 0;
      std::fill(keys + count, keys + kFlagBlock, ~Word(0));
      for (int64_t i = 0; i < kFlagBlock; ++i) {
        is_near[i] = Word(keys[i] - low) <= Word(high - low);
        below_here += keys[i] < low;
      }
      uint8_t positions[kFlagBlock];
      const int64_t found = list_set(reinterpret_cast<char*>(is_near), 1, count, positions);
      for (int64_t i = 0; i < found; ++i)
        *next++ = {keys[positions[i]], Word(first + positions[i])};
      lower += below_here;
    });
    below[piece] = lower, kept[piece] = next - (items + begin);
  });
  int64_t total = 0, rest = rank;
  for (int64_t piece = 0; piece < pieces.count; ++piece) {
    std::memmove(items + total, items + pieces.start(piece), kept[piece] * sizeof(Item<Word>));
    total += kept[piece], rest -= below[piece];
  }
  if (rest < 0 || rest >= total) return 0;
  rank = rest;
  return total;
}

// Arrays: values, indices (int64), input, all of one shape. Scalars: descending.
RL_KERNEL(sort) {
  const Array& input = launch.arrays[2];
  const auto sort_with = [&](const auto& reader) {
    for_sorted_rows(launch, reader, along_rows,
                    [&](const auto* items, const Rows* rows, int64_t r) {
                      reader.write_items(items, row_length(input), rows, r);
                    });
  };
  if (const auto narrow = narrowed_reader(input, launch.flag(0))) return sort_with(*narrow);
  with_reader(input, launch.flag(0), sort_with);
}

// Arrays: values [...], indices [...] (int64), input [..., n]. Gives the smallest of the commonest
// values, and its last index. No NaN equals another. Empty rows write nothing.
RL_KERNEL(mode) {
  const Array& input = launch.arrays[2];
  const int64_t length = row_length(input);
  const uint64_t nan_key = ~uint64_t(0) >> (64 - 8 * std::min(itemsize(input.dtype), 8));
  with_reader(input, false, [&](const auto& reader) {
    const auto write_commonest = [&](const auto* items, const Rows* rows, int64_t r) {
      int64_t best = 0, longest = 1;
      for (int64_t i = 1, run = 1; i < length; ++i) {
        if (is_inexact(input.dtype) && items[i].key == nan_key) break;
        run = items[i].key == items[i - 1].key ? run + 1 : 1;
        if (run > longest) longest = run, best = i;
      }
      reader.write_items(items + best, 1, rows, r);
    };
    for_sorted_rows(launch, reader, one_per_row, write_commonest);
  });
}

// Arrays: values [..., k], indices [..., k] (int64), input [..., n], with k <= n.
// Scalars: largest. Gives the first k of what sort would.
RL_KERNEL(topk) {
  const Array& input = launch.arrays[2];
  const int64_t length = row_length(input), wanted = row_length(launch.arrays[0]);
  if (wanted > length) fail(ErrorKind::Runtime, "k is ", wanted, ", but the size is ", length);
  if (wanted == 0) return;
  with_reader(input, launch.flag(0), [&]<class Word>(const KeyReader<Word>& reader) {
    const auto select_rows = [&](const Rows* rows, int64_t count) {
      const Pieces pieces(length, std::max(4 * kGrain, 16 * wanted));
      const int64_t room = std::min(candidate_room(wanted), length);
      const Buffer<Item<Word>> items(pieces.count * room), spare(pieces.count * room);
      for (int64_t r = 0; r < count; ++r) {
        pieces.run([&](int64_t piece, int64_t begin, int64_t end) {
          find_first(reader, rows[0][r], begin, end, wanted, &items[piece * room],
                     &spare[piece * room]);
        });
        for (int64_t piece = 1; piece < pieces.count; ++piece) {
          std::copy_n(&items[piece * room], wanted, &items[wanted]);
          keep_first(items.data(), 2 * wanted, wanted, spare.data());
        }
        sort_items(items.data(), wanted, spare.data());
        reader.write_items(items.data(), wanted, rows, r);
      }
    };
    for_row_groups({along_rows(input), along_rows(launch.arrays[0]), along_rows(launch.arrays[1])},
                   2 * length, select_rows);
  });
}

// Arrays: values [...], indices [...] (int64), input [..., n], rank (int64, broadcast against the
// leading dims). Gives what sort would put at `rank`, counted from 0; a rank outside the row
// raises RuntimeError. Empty rows write nothing.
RL_KERNEL(kthvalue) {
  const Array& input = launch.arrays[2];
  const int64_t length = row_length(input);
  with_reader(input, false, [&]<class Word>(const KeyReader<Word>& reader) {
    const auto select_rows = [&](const Rows* rows, int64_t count) {
      const Buffer<Item<Word>> items(length);
      for (int64_t r = 0; r < count; ++r) {
        int64_t rank = read<int64_t>(rows[3][r].data), size = 0;
        if (rank < 0 || rank >= length) {
          fail(ErrorKind::Runtime, "rank ", rank, " is out of range for size ", length);
        }
        if (length >= kGrain) size = load_near_rank(reader, rows[0][r], length, rank, items.data());
        if (size == 0) reader.load_items(rows[0][r], size = length, items.data());
        const Item<Word> item = select_item(items.data(), size, rank, items.data());
        reader.write_items(&item, 1, rows, r);
      }
    };
    for_row_groups({along_rows(input), one_per_row(launch.arrays[0]), one_per_row(launch.arrays[1]),
                    one_per_row(launch.arrays[3])},
                   4 * length, select_rows);
  });
}

}  // namespace
}  // namespace rl::RL_ISA
