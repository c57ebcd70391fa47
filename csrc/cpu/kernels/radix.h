// Stable sorting and selection of (key, index) pairs, by the digits of the key.
#pragma once

#include <bit>
#include <utility>

#include "base/allocator.h"
#include "cpu/kernels/rows.h"

namespace rl {

// Word is uint32_t where both the keys and the row's length allow, and otherwise uint64_t.
template <class Word>
struct Item {
  Word key, index;
};

inline constexpr int kDigitBits = 11;
inline constexpr int64_t kFewItems = 24;
inline constexpr int64_t kItemsInCache = 65536;

// Bits [shift, shift + bits) of a key's distance from the lowest key.
template <class Word>
struct Digit {
  Word lowest;
  int shift, bits;

  size_t values() const { return size_t(1) << bits; }
  size_t of(Item<Word> item) const { return Word(item.key - lowest) >> shift & (values() - 1); }

  void count(const Item<Word>* items, int64_t size, Word* counts) const {
    const Digit digit = *this;
    std::fill_n(counts, values(), 0);
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) ++counts[digit.of(items[i])];
  }

  void distribute(const Item<Word>* from, int64_t size, Word* offsets, Item<Word>* to) const {
    const Digit digit = *this;
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) to[offsets[digit.of(from[i])]++] = from[i];
  }
};

// The highest digit in which the keys differ. It has no bits if they are all equal.
template <class Word>
Digit<Word> leading_digit(const Item<Word>* items, int64_t size) {
  const Pieces pieces(size);
  Word lows[Pieces::kMost], highs[Pieces::kMost];
  pieces.run([&](int64_t piece, int64_t begin, int64_t end) {
    Word low = ~Word(0), high = 0;
    for (int64_t i = begin; i < end; ++i) {
      low = std::min(low, items[i].key), high = std::max(high, items[i].key);
    }
    lows[piece] = low, highs[piece] = high;
  });
  const Word lowest = *std::min_element(lows, lows + pieces.count);
  const int width = std::bit_width(Word(*std::max_element(highs, highs + pieces.count) - lowest));
  // Clearing and summing the counters must not cost more than visiting the items.
  const int bits = std::min({width, int(std::bit_width(uint64_t(size))) - 1, kDigitBits});
  return {lowest, width - bits, bits};
}

// Places each item by counting those that precede it. Unlike insertion, this never mispredicts.
template <class Word>
void sort_few(const Item<Word>* from, int64_t size, Item<Word>* to) {
  for (int64_t i = 0; i < size; ++i) {
    int64_t place = 0;
    for (int64_t j = 0; j < i; ++j) place += from[j].key <= from[i].key;
    for (int64_t j = i + 1; j < size; ++j) place += from[j].key < from[i].key;
    to[place] = from[i];
  }
}

template <class Word>
[[gnu::noinline]] void sort_by_digit(Digit<Word> digit, const Item<Word>* from, int64_t size,
                                     Item<Word>* to) {
  Word offsets[1 << kDigitBits], total = 0;
  digit.count(from, size, offsets);
  for (size_t value = 0; value < digit.values(); ++value) {
    total += std::exchange(offsets[value], total);
  }
  digit.distribute(from, size, offsets, to);
}

template <class Word>
void sort_items(Item<Word>* items, int64_t size, Item<Word>* spare);

// Splits by the leading digit, into buckets that threads then sort within their caches.
template <class Word>
void sort_many(Digit<Word> digit, Item<Word>* items, int64_t size, Item<Word>* spare) {
  const Pieces pieces(size);
  const size_t buckets = digit.values();
  const Scratch<Word> offsets(pieces.count * buckets);
  pieces.run([&](int64_t piece, int64_t begin, int64_t end) {
    digit.count(items + begin, end - begin, &offsets[piece * buckets]);
  });
  Word total = 0;
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    for (int64_t piece = 0; piece < pieces.count; ++piece) {
      total += std::exchange(offsets[piece * buckets + bucket], total);
    }
  }
  pieces.run([&](int64_t piece, int64_t begin, int64_t end) {
    digit.distribute(items + begin, end - begin, &offsets[piece * buckets], spare);
  });
  const Word* const ends = &offsets[(pieces.count - 1) * buckets];
  parallel_tasks(buckets, [&](int64_t bucket) {
    const int64_t begin = bucket > 0 ? ends[bucket - 1] : 0, count = ends[bucket] - begin;
    if (digit.shift > 0) sort_items(spare + begin, count, items + begin);
    std::copy_n(spare + begin, count, items + begin);
  });
}

// Sorts by key and keeps the order of equals. `spare` has room for as many items.
template <class Word>
void sort_items(Item<Word>* items, int64_t size, Item<Word>* spare) {
  if (size <= kFewItems) {
    sort_few(items, size, spare);
    std::copy_n(spare, size, items);
    return;
  }
  const Digit<Word> leading = leading_digit(items, size);
  if (leading.bits == 0) return;
  if (size > kItemsInCache) return sort_many(leading, items, size, spare);

  // The top three digits, lowest first, tell nearly all keys apart however wide they are.
  const int width = leading.shift + leading.bits;
  const int passes = std::min((width + leading.bits - 1) / leading.bits, 3);
  const int bits = std::min((width + passes - 1) / passes, leading.bits);
  const int unsorted = std::max(width - passes * bits, 0);
  Item<Word>*from = items, *to = spare;
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    sort_by_digit<Word>({leading.lowest, unsorted + pass * bits, bits}, from, size, to);
  }
  if (from != items) std::copy_n(from, size, items);
  if (unsorted == 0) return;
  const auto prefix = [&](int64_t i) { return Word(items[i].key - leading.lowest) >> unsorted; };
  for (int64_t end = 1; end < size; ++end) {
    if (prefix(end) != prefix(end - 1)) continue;
    const int64_t begin = end - 1;
    while (end < size && prefix(end) == prefix(begin)) ++end;
    sort_items(items + begin, end - begin, spare);
  }
}

// The item that sorting would put at `rank`. `spare` may be `items`, if they are not needed again.
template <class Word>
Item<Word> select_item(const Item<Word>* items, int64_t size, int64_t rank, Item<Word>* spare) {
  while (size > kFewItems / 2) {
    const Digit<Word> digit = leading_digit(items, size);
    if (digit.bits == 0) return items[rank];
    Word counts[1 << kDigitBits];
    digit.count(items, size, counts);
    size_t bucket = 0;
    for (; Word(rank) >= counts[bucket]; ++bucket) rank -= counts[bucket];
    int64_t kept = 0;
    for (int64_t i = 0; i < size; ++i) {
      const Item<Word> item = items[i];
      spare[kept] = item;
      kept += digit.of(item) == bucket;
    }
    items = spare, size = kept;
  }
  Item<Word> sorted[kFewItems / 2];
  sort_few(items, size, sorted);
  return sorted[rank];
}

}  // namespace rl
