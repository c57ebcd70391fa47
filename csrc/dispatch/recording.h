// A primitive's body is Python that checks its arguments, allocates, and launches kernels. What it
// does depends only on the arguments' shapes and values other than tensor data, so it is recorded
// once and replayed without Python. A body that looks at data abandons its recording.
#pragma once

#include <memory>
#include <vector>

#include "dispatch/launch.h"

namespace rl {

// Everything that a body may depend on.
class RecordingKey {
 public:
  // False if an argument is of a kind that cannot be compared cheaply.
  bool build(const void* declaration, std::span<PyObject* const> arguments);

  std::span<const uint64_t> words() const { return {words_, end_}; }

  SmallVector<Tensor*, 8> tensors;    // in order; they fill the first slots
  SmallVector<PyObject*, 8> objects;  // compared by identity, so a recording keeps them alive
  uint64_t hash = 0;

 private:
  static constexpr int kMaxWords = 640;

  // Each writes at `next` and returns the new end, or null if there can be no key. The cursor is
  // passed by value so that it stays in a register.
  uint64_t* add(PyObject* argument, uint64_t* next);
  uint64_t* add_item(PyObject* item, uint64_t* next);
  uint64_t* add_rare(PyObject* item, uint64_t* next);

  uint64_t* end_;
  uint64_t words_[kMaxWords];
};

class Recording {
 public:
  // Launches the kernels on `key`'s tensors, and returns what the body returned.
  Ref<> replay(const RecordingKey& key) const;

 private:
  friend class Recorder;
  friend class RecordingCache;

  static constexpr int kConstant = -1;

  // A tensor, as a view of an argument or an allocation.
  struct Place {
    int slot;
    Array array;
    int64_t byte_offset;
    size_t first_dim;
    char constant[kMaxItemsize];
  };
  // A launch; or without a kernel, the filling of the next slot.
  struct Step {
    NamedKernel kernel = {};
    std::vector<Place> places = {};
    std::vector<Scalar> scalars = {};
    Context context = {};
    int64_t nbytes = 0;
    Device device = Device::Cpu;
    Ref<Tensor> persistent = {};
  };

  std::vector<uint64_t> words_;
  std::vector<Ref<>> objects_;
  std::vector<int64_t> dims_;
  std::vector<Step> steps_;
  std::vector<Place> results_;
  // A front's answer. A null entry stands for the tensor that the index beside it names.
  std::vector<std::pair<Ref<>, int>> choice_;
  bool returns_tuple_ = false;
  int holders_ = 0;  // the cache, and each replay under way
};

class Recorder {
 public:
  explicit Recorder(const RecordingKey& key);

  // Each returns the origin of a new slot.
  Origin note_argument(const Tensor* tensor);
  Origin note_allocation(const Storage* storage);
  Origin keep(const Tensor* persistent);
  void note_launch(NamedKernel kernel, const Operands& operands, std::span<const Scalar> scalars,
                   const Context& context);
  // Null if the call cannot, or should not, be replayed.
  std::unique_ptr<Recording> finish(PyObject* result);
  // The same for a front, which returns an operator and its arguments.
  std::unique_ptr<Recording> finish_choice(PyObject* choice, const RecordingKey& key);

 private:
  Origin add_slot(int64_t byte_offset, int64_t nbytes);
  Recording::Place place_of(const Array& array, const Address& address);

  struct Slot {
    int64_t byte_offset, allocated_bytes;
  };

  std::unique_ptr<Recording> recording_;
  PyObject* caller_;  // the frame that called the operator, which outlives this
  std::vector<Slot> slots_;
  Origin number_;
  bool complete_ = true;
};

class RecordingCache {
 public:
  // Null if nothing is remembered for `key`.
  static Ref<> replay(const RecordingKey& key);
  // After a miss. An operator that keeps missing is recorded only for a key that comes again.
  static bool is_worth_recording(const RecordingKey& key, uint32_t& misses);
  static void insert(const RecordingKey& key, std::unique_ptr<Recording> recording);
  // For a change in a setting that bodies read and keys lack.
  static void clear();

 private:
  static void let_go(Recording* recording);
};

}  // namespace rl
