// Allocates, lends, moves and frees a storage's bytes.
#include "tensor/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>

#include "base/allocator.h"
#include "tensor/constants.h"
#include "tensor/entries.h"

namespace rl {

PyTypeObject* storage_type;

namespace {

// Up to this size the bytes follow the object, and a small result costs one allocation less.
constexpr int64_t kInlineBytes = 448;
constexpr size_t kHeaderBytes = (sizeof(Storage) + 15) / 16 * 16;

Ref<Storage> new_header(int64_t inline_bytes, Device device) {
  auto* storage = static_cast<Storage*>(PyObject_Malloc(kHeaderBytes + inline_bytes));
  if (!storage) throw std::bad_alloc();
  char* data = device == Device::Cpu ? reinterpret_cast<char*>(storage) + kHeaderBytes : nullptr;
  *storage = {};
  storage->data = data;
  storage->nbytes = storage->inline_bytes = uint16_t(inline_bytes);
  device_usage[int(device)].now += inline_bytes;
  storage->device = device;
  storage->resizable = true;
  PyObject_Init(as_object(storage), storage_type);
  return Ref(storage);
}

void release_block(const Storage* storage) {
  device_usage[int(storage->device)].now -= storage->allocated;
  if (storage->device == Device::Cpu && storage->allocated) {
    release(storage->data, storage->allocated);
  }
}

// Python allocates, copies over what is kept, and returns the new block's owner and address.
char* new_accelerator_block(Storage* storage, int64_t nbytes, int64_t kept) {
  static Imported allocate_there("allocate_on_gpu");
  const Ref<> block = call(allocate_there, device_object(storage->device), integer(nbytes),
                           integer(reinterpret_cast<intptr_t>(storage->data)), integer(kept));
  replace(storage->owner, items(block)[0]);
  Usage& usage = device_usage[int(storage->device)];
  usage.peak = std::max(usage.peak, usage.now += nbytes);
  return reinterpret_cast<char*>(to_int64(items(block)[1]));
}

void move_to_new_block(Storage* storage, int64_t nbytes, bool keeps_bytes = true) {
  const int64_t kept = keeps_bytes ? std::min(nbytes, storage->nbytes) : 0;
  const bool on_cpu = storage->device == Device::Cpu;
  const int64_t allocated = std::max<int64_t>(nbytes, on_cpu ? 1 : 0);  // 0 would mean not ours
  char* data = on_cpu ? static_cast<char*>(std::memcpy(allocate(allocated), storage->data, kept))
                      : new_accelerator_block(storage, allocated, kept);
  if (on_cpu) device_usage[int(Device::Cpu)].now += allocated;
  release_block(storage);
  storage->data = data;
  storage->allocated = allocated;
}

void deallocate(Storage* storage) {
  if (storage->weak_references) PyObject_ClearWeakRefs(as_object(storage));
  release_block(storage);
  device_usage[int(Device::Cpu)].now -= storage->inline_bytes;
  if (storage->owner) destroy_in_turn(storage->owner, Py_DecRef);  // it may borrow from another
  PyObject_Free(storage);
  Py_DECREF(storage_type);
}

int export_buffer(Storage* storage, Py_buffer* view, int flags) {
  if (storage->device != Device::Cpu) {
    PyErr_SetString(PyExc_BufferError, "only a storage on the CPU has bytes to share");
    return -1;
  }
  abandon_recording();
  if (guarded([&] { settle(storage); }) < 0) return -1;
  storage->resizable = false;  // NumPy keeps the address after it has released the buffer
  return PyBuffer_FillInfo(view, as_object(storage), storage->data, storage->nbytes,
                           storage->read_only, flags);
}

// The same bytes, as a storage to export. The original stays resizable once that one is gone.
Ref<Storage> lend(Storage* storage, bool writable) {
  if (storage->device != Device::Cpu) fail(ErrorKind::Runtime, "only bytes on the CPU can be lent");
  settle(storage);
  const Ref<> pin = own(PyCapsule_New(storage, nullptr, [](PyObject* capsule) {
    auto* pinned = static_cast<Storage*>(PyCapsule_GetPointer(capsule, nullptr));
    --pinned->pins;
    Py_DECREF(pinned);
  }));
  ++storage->pins;
  Py_INCREF(storage);
  return borrow_storage(storage->data, storage->nbytes, pin.get(), storage->read_only || !writable);
}

// Copies the bytes into another storage's memory, and uses that from now on. If an array may still
// look at the old bytes, they are kept.
void move_into(Storage* storage, Storage* target) {
  settle(target), settle(storage);
  if (storage->pins > 0 || storage->device != Device::Cpu || target->device != Device::Cpu ||
      target->resizable || target->read_only || target->nbytes != storage->nbytes) {
    fail(ErrorKind::Runtime, "the storage is in use, or does not fit where it is to move");
  }
  const Ref<Storage> old = new_header(0, Device::Cpu);
  PyObject* owner = pack_tuple(target, storage->resizable ? Py_None : as_object(old)).release();
  std::memmove(target->data, storage->data, storage->nbytes);
  old->data = std::exchange(storage->data, target->data);
  old->allocated = std::exchange(storage->allocated, 0);
  old->owner = std::exchange(storage->owner, owner);
  storage->resizable = storage->read_only = false;
  storage->borrowed = true;
}

// Arguments: descriptor, size, whether writes reach the file, and optionally an object to keep.
// Unlike Python's mmap, it holds no descriptor.
Ref<Storage> map_file(Arguments args) {
  const int descriptor = int(to_int64(args[0]));
  const int64_t nbytes = to_int64(args[1]);
  const int flags = args.flag(2) ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE;
  void* data = mmap(nullptr, nbytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (data == MAP_FAILED) {
    PyErr_SetFromErrno(PyExc_OSError);
    throw PythonError{};
  }
  const Ref<> mapping = own(PyCapsule_New(data, nullptr, [](PyObject* self) {
    munmap(PyCapsule_GetPointer(self, nullptr), size_t(PyCapsule_GetContext(self)));
  }));
  check(PyCapsule_SetContext(mapping, reinterpret_cast<void*>(nbytes)));
  const Ref<> owner = pack_tuple(mapping.get(), args.count > 3 ? args[3] : Py_None);
  return borrow_storage(static_cast<char*>(data), nbytes, owner, false);
}

PyObject* construct(PyTypeObject*, PyObject* args, PyObject* kwargs) {
  static Imported from_arguments("new_storage");
  return guarded([&] { return call_with_tuple(from_arguments, args, kwargs); });
}

}  // namespace

Ref<Storage> new_storage(int64_t nbytes, Device device) {
  if (device == Device::Cpu && nbytes <= kInlineBytes) return new_header(nbytes, device);
  Ref<Storage> storage = new_header(0, device);
  if (device != Device::Meta) move_to_new_block(storage, nbytes);
  storage->nbytes = nbytes;
  return storage;
}

Ref<Storage> blank_storage(int64_t nbytes, Device device) {
  // No work could finish on more, so its refusal need not wait.
  constexpr int64_t kMostBlank = int64_t(1) << 42;
  const bool is_allocated = nbytes <= kInlineBytes || nbytes > kMostBlank;
  Ref<Storage> storage = is_allocated ? new_storage(nbytes, device) : new_header(0, device);
  storage->nbytes = nbytes;
  storage->fate = Fate::Blank;
  return storage;
}

void give_bytes(Storage* storage) {
  if (!storage->allocated && storage->nbytes > storage->inline_bytes) {
    move_to_new_block(storage, storage->nbytes, false);
  }
  if (storage->fate == Fate::Blank) storage->fate = Fate::Ready;
}

void check_has_bytes(const Storage* storage) {
  if (storage->allocated || storage->fate != Fate::Promised ||
      storage->nbytes <= storage->inline_bytes)
    return;
  fail(ErrorKind::Runtime, "a signal's handler cannot use a tensor that is being computed");
}

void wait_for_deferred(Storage* storage) {
  const Ref<Storage> held = share(storage);
  if (storage->fate == Fate::Blank) give_bytes(storage);
  if (thread_state.runs_queue) return check_has_bytes(storage);
  while (storage->fate == Fate::Promised || storage->queues) run_deferred("data was needed");
}

Ref<Storage> borrow_storage(char* data, int64_t nbytes, PyObject* owner, bool read_only) {
  Ref<Storage> storage = new_header(0, Device::Cpu);
  if (data) storage->data = data;
  storage->nbytes = nbytes;
  storage->owner = new_reference(owner);
  storage->resizable = false;
  storage->borrowed = true;
  storage->read_only = read_only;
  return storage;
}

void resize_storage(Storage* storage, int64_t nbytes) {
  if (nbytes == storage->nbytes) return;
  settle(storage);
  if (nbytes < 0) fail(ErrorKind::Runtime, "a storage cannot have ", nbytes, " bytes");
  if (!storage->resizable || storage->pins > 0) {
    fail(ErrorKind::Runtime, "cannot resize a storage from ", storage->nbytes, " to ", nbytes,
         " bytes: it is not resizable while ",
         storage->pins > 0 ? "it is being computed on or saved"
                           : "shared with an array or a buffer");
  }
  if (storage->device != Device::Meta) move_to_new_block(storage, nbytes);
  storage->shrunk |= nbytes < storage->nbytes;
  storage->nbytes = nbytes;
}

void copy_read_only(Storage* storage) {
  check(PyErr_WarnEx(PyExc_UserWarning,
                     "writing to a tensor over read-only memory: the tensor now has its own copy, "
                     "and the array or buffer is unchanged",
                     1));
  if (!storage->read_only) return;              // another thread got there during the warning
  move_to_new_block(storage, storage->nbytes);  // the owner stays, for arrays made earlier
  storage->read_only = false;
}

Storage* expect_storage(PyObject* object) {
  if (Py_TYPE(object) != storage_type) {
    fail(ErrorKind::Type, "expected an UntypedStorage, not ", Py_TYPE(object)->tp_name);
  }
  return reinterpret_cast<Storage*>(object);
}

void add_storage_type(PyObject* module) {
  static PyMethodDef methods[] = {
      method_entry<Storage>("nbytes", "The size in bytes.",
                            [](Storage* self) { return integer(self->nbytes); }),
      method_entry<Storage>("data_ptr", "The address of the first byte.",
                            [](Storage* self) {
                              expose(self);
                              return own(PyLong_FromVoidPtr(self->nbytes ? self->data : nullptr));
                            }),
      method_entry<Storage>("resizable", "Whether resize_ may be called.",
                            [](Storage* self) { return boolean(self->resizable); }),
      method_entry<Storage>("_is_read_only", "",
                            [](Storage* self) { return boolean(self->read_only); }),
      method_entry<Storage>(
          "_lend", "",
          [](Storage* self, Arguments args) { return lend(self, args.count && args.flag(0)); }),
      method_entry<Storage>(
          "_move_into", "",
          [](Storage* self, Arguments args) { move_into(self, expect_storage(args[0])); }),
      method_entry<Storage>("resize_", "Change the size, keeping the bytes that fit.",
                            [](Storage* self, Arguments args) {
                              resize_storage(self, to_int64(args[0]));
                              return share(self);
                            }),
      {}};
  static PyGetSetDef properties[] = {
      property_entry<Storage>("device", "Where the bytes are.",
                              [](Storage* self) { return share(device_object(self->device)); }),
      {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Storage, weak_references), READONLY, nullptr},
      {}};
  PyType_Slot slots[] = {slot(Py_tp_members, members),
                         slot(Py_tp_new, construct),
                         slot(Py_tp_dealloc, deallocate),
                         slot(Py_tp_methods, methods),
                         slot(Py_tp_getset, properties),
                         slot(Py_bf_getbuffer, export_buffer),
                         {}};
  storage_type =
      add_type(module, "UntypedStorage",
               {"rushlight.UntypedStorage", sizeof(Storage), 0, Py_TPFLAGS_DEFAULT, slots});
  static PyMethodDef functions[] = {function_entry<map_file>("map_file"), {}};
  check(PyModule_AddFunctions(module, functions));
}

}  // namespace rl
