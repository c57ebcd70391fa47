// Scratch space that small calls take from the stack.
#pragma once

#include <optional>

#include "base/allocator.h"

namespace rl {

template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : data_(count <= kLocal ? local_ : heap_.emplace(count).data()) {}

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  static constexpr size_t kLocal = 8192 / sizeof(T);

  T local_[kLocal];
  std::optional<Scratch<T>> heap_;
  T* data_;
};

}  // namespace rl
