// A vector of plain values that needs no allocation while it is short.
#pragma once

#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>

namespace rl {

template <class T, int kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  SmallVector() {}
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;
  ~SmallVector() {
    if (data_ != inline_) std::free(data_);
  }

  void push_back(const T& value) {
    if (size_ == capacity_) [[unlikely]]
      grow();
    data_[size_++] = value;
  }
  void append(std::span<const T> values) {
    while (size_ + values.size() > size_t(capacity_)) [[unlikely]]
      grow();
    T* next = end();
    size_ += int(values.size());
    for (const T& value : values) *next++ = value;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](int index) const { return data_[index]; }
  operator std::span<const T>() const { return {data_, size_t(size_)}; }

 private:
  [[gnu::noinline]] void grow() {
    T* larger = static_cast<T*>(std::malloc(2 * size_t(capacity_) * sizeof(T)));
    if (!larger) throw std::bad_alloc();
    std::memcpy(larger, data_, size_ * sizeof(T));
    if (data_ != inline_) std::free(data_);
    data_ = larger;
    capacity_ *= 2;
  }

  T* data_ = inline_;
  int size_ = 0, capacity_ = kInline;
  union {  // so that the elements are not initialised
    T inline_[kInline];
  };
};

}  // namespace rl
