// Launches on a device whose kernels are a table in Python.
#pragma once

#include "dispatch/launch.h"

namespace rl {

// Python prepares a launcher for the kernel's name and flags, and for the operands' devices,
// dtypes, geometry and alignment. That is remembered, and called with the tensors and the numbers.
void launch_on_accelerator(Device device, NamedKernel kernel, const Operands& operands,
                           std::span<const Scalar> scalars, const Context& context);
// kernel_words(*tensors_and_numbers), for Python.
Ref<> kernel_words(Arguments args);

}  // namespace rl
