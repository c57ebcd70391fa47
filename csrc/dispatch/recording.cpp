// Records, caches and replays what a body allocates and launches.
#include "dispatch/recording.h"

#include <algorithm>
#include <bit>

#include "dispatch/deferral.h"
#include "tensor/numbers.h"

namespace rl {
namespace {

constexpr int kSlotBits = 8, kMaxSlots = 1 << kSlotBits;
constexpr int kMostWordsOfOne = 1 + 2 * kMaxDims, kMaxSteps = 256, kMaxResults = 64;
constexpr int kLongestText = 256;
// A replay holds all its temporaries to the end. Beyond this, Python's share is negligible anyway.
constexpr int64_t kMaxTemporaryBytes = 1 << 20;

// The cache is a table of sets, each with its newest recording first.
constexpr int kSetBits = 10, kWays = 4;
struct Set {
  uint64_t hashes[kWays];
  Recording* recordings[kWays];
};
Set sets[1 << kSetBits];

Set& set_for(uint64_t hash) { return sets[hash >> (64 - kSetBits)]; }

// A word at a time, since memcmp's wide loads would wait for the stores that have just made the
// key.
bool same_words(std::span<const uint64_t> first, std::span<const uint64_t> second) {
  if (first.size() != second.size()) return false;
  uint64_t difference = 0;
  for (size_t i = 0; i < first.size(); ++i) difference |= first[i] ^ second[i];
  return difference == 0;
}

// Small numbers, which no object's address equals.
enum Tag : uint64_t { kTensorTag = 1, kIntegerTag, kFloatTag, kComplexTag, kTupleTag, kTextTag };

}  // namespace

[[gnu::always_inline]] inline uint64_t* RecordingKey::add_item(PyObject* item, uint64_t* next) {
  if (next > words_ + kMaxWords - kMostWordsOfOne) return nullptr;
  if (item == Py_None) {
    *next++ = 0;
  } else if (PyLong_CheckExact(item)) {
    int64_t value;
    if (!read_int(item, value)) return nullptr;
    *next++ = kIntegerTag;
    *next++ = value;
  } else if (is_tensor(item)) {
    Tensor* tensor = as_tensor(item);
    tensors.push_back(tensor);
    const std::span<const int64_t> dims(tensor->sizes, 2 * size_t(tensor->ndim));
    *next++ = kTensorTag | uint64_t(tensor->dtype) << 3 | uint64_t(tensor->device()) << 8 |
              tensor->conj << 16 | tensor->neg << 17 | uint64_t(tensor->ndim) << 56;
    for (int64_t number : dims) *next++ = number;
  } else {
    return add_rare(item, next);
  }
  return next;
}

[[gnu::always_inline]] inline uint64_t* RecordingKey::add(PyObject* argument, uint64_t* next) {
  if (!PyTuple_Check(argument)) return add_item(argument, next);
  if (next == words_ + kMaxWords) return nullptr;
  *next++ = kTupleTag | uint64_t(items(argument).size()) << 48;
  for (PyObject* item : items(argument)) {
    if (!(next = add_item(item, next))) break;
  }
  return next;
}

[[gnu::noinline]] uint64_t* RecordingKey::add_rare(PyObject* item, uint64_t* next) {
  if (PyTuple_Check(item)) return add(item, next);
  if (PyList_Check(item)) return nullptr;
  if (PyFloat_CheckExact(item)) {
    *next++ = kFloatTag;
    *next++ = std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(item));
  } else if (PyComplex_CheckExact(item)) {
    *next++ = kComplexTag;
    *next++ = std::bit_cast<uint64_t>(PyComplex_RealAsDouble(item));
    *next++ = std::bit_cast<uint64_t>(PyComplex_ImagAsDouble(item));
  } else if (PyUnicode_CheckExact(item) && PyUnicode_IS_ASCII(item) &&
             PyUnicode_GET_LENGTH(item) <= kLongestText) {
    // Text that was read or built is a new object each time.
    const size_t length = PyUnicode_GET_LENGTH(item);
    *next++ = kTextTag | length << 48;
    next[length / 8] = 0;
    std::memcpy(next, PyUnicode_DATA(item), length);
    next += length / 8 + 1;
  } else {
    *next++ = reinterpret_cast<uintptr_t>(item);
    objects.push_back(item);
  }
  return next;
}

bool RecordingKey::build(const void* declaration, std::span<PyObject* const> arguments) {
  uint64_t* next = words_;
  // The defaults ride in the high bits, which an address leaves free.
  *next++ = reinterpret_cast<uintptr_t>(declaration) ^ uint64_t(default_dtype) << 59 ^
            uint64_t(thread_state.default_device) << 54;
  for (PyObject* argument : arguments) {
    if (!(next = add(argument, next))) return false;
  }
  end_ = next;
  uint64_t mixed = 0;
  for (uint64_t word : words()) mixed = std::rotl(mixed, 11) + word;
  hash = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
  return true;
}

Ref<> Recording::replay(const RecordingKey& key) const {
  if (!choice_.empty()) {
    return make_tuple(choice_.size(), [&](size_t i) {
      const auto& [constant, index] = choice_[i];
      return share(constant ? constant.get() : as_object(key.tensors[index]));
    });
  }
  struct Slots : SmallVector<Address, 8> {
    ~Slots() {
      for (const Address& slot : *this) Py_DECREF(slot.storage);
    }
    void hold(Storage* storage, int64_t byte_offset, Origin origin) {
      push_back({storage, byte_offset, origin});
      Py_INCREF(storage);
    }
    Address address_of(const Place& place) const {
      const Address& slot = (*this)[place.slot];
      return {slot.storage, slot.byte_offset + place.byte_offset, slot.origin};
    }
  } slots;
  for (const Tensor* tensor : key.tensors)
    slots.hold(tensor->storage, tensor->byte_offset(), tensor->origin);

  for (const Step& step : steps_) {
    if (step.kernel.name) {
      Operands operands;
      for (const Place& place : step.places) {
        if (place.slot == kConstant) {
          operands.add(place.array, {});
        } else {
          operands.add(place.array, slots.address_of(place));
        }
      }
      launch(step.kernel, operands, step.scalars, step.context);
      continue;
    }
    Recorder* outer = thread_state.recorder;
    if (const Tensor* kept = step.persistent) {
      slots.hold(kept->storage, kept->byte_offset(), outer ? outer->keep(kept) : 0);
    } else {
      const Ref<Storage> storage = storage_for_result(step.nbytes, step.device);
      slots.hold(storage, 0, outer ? outer->note_allocation(storage) : 0);
    }
  }

  const auto result = [&](size_t index) {
    return tensor_at(results_[index].array, slots.address_of(results_[index]));
  };
  if (returns_tuple_) return make_tuple(results_.size(), result);
  return results_.empty() ? none() : result(0);
}

Recorder::Recorder(const RecordingKey& key)
    : recording_(new Recording), caller_(as_object(PyEval_GetFrame())) {
  static Origin last_number = 0;
  last_number = last_number % ((1 << (32 - kSlotBits)) - 1) + 1;
  number_ = last_number;
  recording_->words_.assign(key.words().begin(), key.words().end());
  for (PyObject* object : key.objects) recording_->objects_.push_back(share(object));
}

Origin Recorder::add_slot(int64_t byte_offset, int64_t nbytes) {
  complete_ &= slots_.size() < kMaxSlots;
  if (!complete_) return 0;
  slots_.push_back({byte_offset, nbytes});
  return number_ << kSlotBits | Origin(slots_.size() - 1);
}

Origin Recorder::note_argument(const Tensor* tensor) { return add_slot(tensor->byte_offset(), 0); }

Origin Recorder::note_allocation(const Storage* storage) {
  if (complete_)
    recording_->steps_.push_back({.nbytes = storage->nbytes, .device = storage->device});
  return add_slot(0, storage->nbytes);
}

Origin Recorder::keep(const Tensor* persistent) {
  // A finalizer, a signal handler or a debugger may run amid the body, and seed or draw. Any other
  // tensor that it shares with the program has no origin, which spoils the recording anyway.
  static Imported is_interlude("has_outside_frames");
  if (const Override<Recorder*> unseen(thread_state.recorder, nullptr); complete_) {
    complete_ = call(is_interlude, or_none(caller_)).get() == Py_False;
  }
  recording_->steps_.push_back({.persistent = share(const_cast<Tensor*>(persistent))});
  return add_slot(persistent->byte_offset(), 0);
}

Recording::Place Recorder::place_of(const Array& array, const Address& address) {
  std::vector<int64_t>& dims = recording_->dims_;
  Recording::Place place{Recording::kConstant, array, 0, dims.size(), {}};
  dims.insert(dims.end(), array.sizes, array.sizes + array.ndim);
  dims.insert(dims.end(), array.strides, array.strides + array.ndim);
  if (!address.storage) {
    std::memcpy(place.constant, array.data, itemsize(array.dtype));
  } else if (address.origin >> kSlotBits == number_) {
    place.slot = address.origin % kMaxSlots;
    place.byte_offset = address.byte_offset - slots_[place.slot].byte_offset;
  } else {
    complete_ = false;  // made some other way, such as from a list
  }
  return place;
}

void Recorder::note_launch(NamedKernel kernel, const Operands& operands,
                           std::span<const Scalar> scalars, const Context& context) {
  complete_ &= recording_->steps_.size() < kMaxSteps;
  if (!complete_) return;
  Recording::Step step{
      .kernel = kernel, .scalars = {scalars.begin(), scalars.end()}, .context = context};
  for (int k = 0; k < operands.count; ++k) {
    step.places.push_back(place_of(operands.arrays[k], operands.addresses[k]));
  }
  recording_->steps_.push_back(std::move(step));
}

std::unique_ptr<Recording> Recorder::finish(PyObject* result) {
  Recording& recording = *recording_;
  recording.returns_tuple_ = PyTuple_Check(result);
  const auto results =
      recording.returns_tuple_ ? items(result) : std::span(&result, result != Py_None);
  if (results.size() > kMaxResults) return nullptr;
  for (PyObject* item : results) {
    Operands one;
    one.add(as_tensor(item));
    recording.results_.push_back(place_of(one.arrays[0], one.addresses[0]));
    if (!complete_) return nullptr;
    slots_[recording.results_.back().slot].allocated_bytes = 0;  // a result is no temporary
  }
  int64_t temporary_bytes = 0;
  for (const Slot& slot : slots_)
    temporary_bytes += std::min(slot.allocated_bytes, kMaxTemporaryBytes);
  if (!complete_ || temporary_bytes >= kMaxTemporaryBytes) return nullptr;

  // The vectors have stopped growing, so the arrays can now point into them.
  const auto settle = [&](Recording::Place& place) {
    place.array.data = place.constant;
    place.array.sizes = recording.dims_.data() + place.first_dim;
    place.array.strides = place.array.sizes + place.array.ndim;
  };
  for (Recording::Step& step : recording.steps_) std::ranges::for_each(step.places, settle);
  std::ranges::for_each(recording.results_, settle);
  return std::move(recording_);
}

std::unique_ptr<Recording> Recorder::finish_choice(PyObject* choice, const RecordingKey& key) {
  if (!complete_ || !recording_->steps_.empty()) return nullptr;
  for (PyObject* item : items(choice)) {
    if (PyTuple_Check(item) && std::ranges::any_of(items(item), is_tensor)) return nullptr;
    if (!is_tensor(item)) {
      recording_->choice_.emplace_back(share(item), 0);
      continue;
    }
    // A tensor that was passed twice does not say which argument was meant.
    if (std::ranges::count(key.tensors, as_tensor(item)) != 1) return nullptr;
    const auto place = std::ranges::find(key.tensors, as_tensor(item));
    recording_->choice_.emplace_back(Ref<>(), int(place - key.tensors.begin()));
  }
  return std::move(recording_);
}

void RecordingCache::let_go(Recording* recording) {
  if (recording && --recording->holders_ == 0) delete recording;
}

Ref<> RecordingCache::replay(const RecordingKey& key) {
  const Set& set = set_for(key.hash);
  for (int way = 0; way < kWays; ++way) {
    Recording* recording = set.recordings[way];
    if (set.hashes[way] != key.hash || !recording) continue;
    if (!same_words(recording->words_, key.words())) continue;
    // Another thread may evict the recording while a kernel runs.
    ++recording->holders_;
    const std::unique_ptr<Recording, decltype([](Recording* held) { let_go(held); })> held(
        recording);
    return recording->replay(key);
  }
  return {};
}

bool RecordingCache::is_worth_recording(const RecordingKey& key, uint32_t& misses) {
  constexpr uint32_t kPatience = 256;
  static uint16_t seen[1 << kSetBits];
  if (misses < kPatience) return ++misses;
  const auto mark = uint16_t(key.hash >> 32);
  return std::exchange(seen[key.hash >> (64 - kSetBits)], mark) == mark;
}

void RecordingCache::clear() {
  for (Set& set : sets) {
    for (Recording*& recording : set.recordings) let_go(std::exchange(recording, nullptr));
  }
}

void RecordingCache::insert(const RecordingKey& key, std::unique_ptr<Recording> recording) {
  Set& set = set_for(key.hash);
  Recording* oldest = set.recordings[kWays - 1];
  std::shift_right(set.hashes, set.hashes + kWays, 1);
  std::shift_right(set.recordings, set.recordings + kWays, 1);
  recording->holders_ = 1;
  set.hashes[0] = key.hash;
  set.recordings[0] = recording.release();
  let_go(oldest);
}

}  // namespace rl
