// Memory for tensors and for kernels' scratch space. Safe to call from any thread.
#pragma once

#include <cstddef>
#include <optional>

namespace rl {

// Returns a block aligned to 64 bytes, or throws.
void* allocate(size_t bytes);
// `bytes` is what was asked of allocate().
void release(void* block, size_t bytes);

// Uninitialised space for `count` elements, for the length of a scope.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t count)
      : bytes_(count * sizeof(T)), data_(static_cast<T*>(allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { release(data_, bytes_); }

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  size_t bytes_;
  T* data_;
};

// The same, but on the stack when it is small.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : data_(count <= kLocal ? local_ : heap_.emplace(count).data()) {}

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  static constexpr size_t kLocal = 8192 / sizeof(T);

  alignas(64) T local_[kLocal];
  std::optional<Scratch<T>> heap_;
  T* data_;
};

}  // namespace rl
