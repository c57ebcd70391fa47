// Bytes with an owner. Python sees this as UntypedStorage.
#pragma once

#include "tensor/state.h"

namespace rl {

// What deferred launches have to do with a storage's bytes; see dispatch/deferral.h.
enum class Fate : uint8_t {
  Ready,
  Blank,     // nothing has been written, and there may be no bytes yet
  Promised,  // the queue is to write them
  Lost,      // the queue was to, but failed
};

struct Storage {
  PyObject ob_base;
  char* data;
  int64_t nbytes;
  int64_t allocated;  // what to give back to the allocator; 0 when the bytes are inline or borrowed
  PyObject* owner;    // keeps borrowed bytes, or an accelerator's, alive
  PyObject* weak_references;
  int32_t pins;  // kernels at work without the GIL, and files being written
  uint16_t inline_bytes;
  Device device;
  bool resizable;
  bool borrowed;
  bool read_only;   // borrowed, and to be copied before the first write
  bool shrunk;      // so views of it may reach past its end
  bool is_wrapper;  // it has no bytes; see dispatch/layers.h
  bool is_exposed;  // its address has been given out
  Fate fate;
  uint8_t queues;        // that are to read it
  int32_t queued_value;  // its place in the open queue, from 1
};

// The bytes that a device's storages hold. The peak is kept only for accelerators.
struct Usage {
  int64_t now, peak;
};
inline Usage device_usage[kMaxDevices];

extern PyTypeObject* storage_type;
void add_storage_type(PyObject* module);

Ref<Storage> new_storage(int64_t nbytes, Device device);
Ref<Storage> blank_storage(int64_t nbytes, Device device);
void give_bytes(Storage* storage);

inline void (*run_deferred)(const char* cause) = nullptr;
// For the thread that runs the queue, which cannot wait for it.
void check_has_bytes(const Storage* storage);
void wait_for_deferred(Storage* storage);
// Call this before using `data` outside a launch. It may let other threads run.
inline void settle(Storage* storage) {
  if (storage->fate != Fate::Ready || storage->queues) [[unlikely]]
    wait_for_deferred(storage);
}

// For one that gives out `data`. Our own launchers do not keep it.
inline void expose(Storage* storage) {
  settle(storage);
  storage->is_exposed |= !thread_state.is_in_launch;
}

// The bytes stay valid as long as `owner` lives.
Ref<Storage> borrow_storage(char* data, int64_t nbytes, PyObject* owner, bool read_only);
// Keeps the bytes that still fit.
void resize_storage(Storage* storage, int64_t nbytes);
void copy_read_only(Storage* storage);
Storage* expect_storage(PyObject* object);

}  // namespace rl
