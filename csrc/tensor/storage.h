// Bytes with an owner. Python sees this as UntypedStorage.
#pragma once

#include "tensor/state.h"

namespace rl {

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
};

// The bytes that a device's storages hold. The peak is kept only for accelerators.
struct Usage {
  int64_t now, peak;
};
inline Usage device_usage[kMaxDevices];

extern PyTypeObject* storage_type;
void add_storage_type(PyObject* module);

Ref<Storage> new_storage(int64_t nbytes, Device device);
// The bytes stay valid as long as `owner` lives.
Ref<Storage> borrow_storage(char* data, int64_t nbytes, PyObject* owner, bool read_only);
// Keeps the bytes that still fit.
void resize_storage(Storage* storage, int64_t nbytes);
void copy_read_only(Storage* storage);
Storage* expect_storage(PyObject* object);

}  // namespace rl
