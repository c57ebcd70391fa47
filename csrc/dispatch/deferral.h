// Inside a compiled call, the launches that can be fused join a queue. Whatever needs the bytes of
// a storage that the queue is to write, or writes one that it reads, runs the queue first.
#pragma once

#include "dispatch/deferred.h"

namespace rl {

inline int queued_steps = 0;

// Work is put off only where any thread may do it later, which on a GPU needs a single stream.
inline bool can_defer_on(Device device) {
  return thread_state.deferral != Deferral::Off &&
         (device == Device::Cpu || (is_accelerator(device) && !note_stream));
}

// Uninitialised. While launches are deferred it has no bytes until they are needed.
inline Ref<Storage> storage_for_result(int64_t nbytes, Device device) {
  const bool may_wait = nbytes >= fewest_deferred / 32 || queued_steps > 0;
  return may_wait && can_defer_on(device) ? blank_storage(nbytes, device)
                                          : new_storage(nbytes, device);
}

// False if the launch must run now. `largest` counts its largest operand's elements.
bool defer(NamedKernel kernel, const Operands& operands, std::span<const Scalar> scalars,
           const Context& context, int64_t largest);
// Whether the queue must run before this launch can.
bool waits_for_queue(NamedKernel kernel, const Operands& operands, const Context& context);
void run_queue(const char* cause);

// The scope of a compiled call. What one that raises leaves in the queue runs when it is needed.
class Deferring {
 public:
  explicit Deferring(Deferral wanted);
  Deferring(const Deferring&) = delete;
  ~Deferring() { thread_state.deferral = outer_; }
  Ref<> finish(Ref<> result);

 private:
  Deferral outer_;
};

// For Python; rushlight/_core.pyi has their arguments.
Ref<> call_deferring(Arguments args);
inline PyObject* fusion_report = nullptr;

}  // namespace rl
