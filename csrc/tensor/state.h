// The modes that change what a call does.
#pragma once

#include <cstdint>

#include "base/dtype.h"
#include "enumerations.h"
#include "tensor/python.h"

namespace rl {

// In the order of rushlight._base.devices.BY_CODE. A meta tensor has a shape and no data. The later
// codes are accelerators, whose memory and kernels come from Python.
enum class Device : uint8_t { Cpu, Meta, FirstAccelerator };
inline constexpr int kMaxDevices = 18;
inline bool is_accelerator(Device device) { return device >= Device::FirstAccelerator; }

class Recorder;
struct Write;

struct ThreadState {
  bool grad_enabled = true;
  bool inference = false;
  bool overrides_enabled = true;  // whether __torch_function__ is honoured
  bool queries_offered = false;   // whether layers hear of questions such as a tensor's shape
  Deferral deferral = Deferral::Off;
  bool runs_queue = false;    // of deferred launches
  bool is_in_launch = false;  // on an accelerator, whose kernels Python starts
  Device default_device = Device::Cpu;
  PyObject* operation = nullptr;   // the name of the outermost call, for errors that come later
  Recorder* recorder = nullptr;    // set while a primitive's body is being remembered
  Write* write = nullptr;          // the innermost write in place that is under way
  PyObject* pack_saved = nullptr;  // from saved_tensors_hooks
  PyObject* casts = nullptr;  // autocast's dict: by operator, what becomes of each tensor argument
  // Each is null, or a pair of the innermost and the rest.
  PyObject* function_modes = nullptr;
  PyObject* layers = nullptr;
};

inline constinit thread_local ThreadState thread_state;

inline DType default_dtype = DType::Float32;
// Off, every call takes the general path. The tests compare the two.
inline bool shortcuts_enabled = true;
inline bool anomaly_detection = false;
// Whether there has ever been a mode, a layer or a wrapper. Until then, calls need not look.
inline bool interception_used = false;
// Once an accelerator has a second stream, this is called with each new node there, and its device.
inline PyObject* note_stream = nullptr;

// Says that the running primitive depends on more than shapes, and so cannot be replayed.
inline void abandon_recording() { thread_state.recorder = nullptr; }

}  // namespace rl
