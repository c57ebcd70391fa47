// A graph of formulas and reductions over one set of loops, which runs a tile at a time.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "cpu/pointwise.h"
#include "cpu/reduce.h"
#include "enumerations.h"

namespace rl {

// Axis 0 lies along the lanes.
inline constexpr int kMostAxes = 6;
using PerAxis = std::array<int64_t, kMostAxes>;
// A tile holds whole rows wherever a row is reduced or joined.
inline constexpr int64_t kLongestWholeRow = 16384;

// In elements.
struct Access {
  int64_t offset;
  PerAxis strides;

  bool operator==(const Access&) const = default;
};

struct Link {
  Arithmetic what;
  bool is_repeated;  // the last operand is one number
  int slot, first_slot = 0;
};

// Registered as "chains". Each runs over `count` elements, and says whether its checks held.
struct Chains {
  using Run = bool (*)(std::span<const Link> links, char* const* slots, int64_t count);
  Run of_floats, of_doubles;
};

struct FusedNode {
  enum class Kind : uint8_t {
    Constant,
    Load,
    Arithmetic,
    Formula,
    Cast,
    Join,       // its inputs side by side, each spread over its columns
    RowKernel,  // such as softmax
    RowTotal,
    Total,  // over `reduced` axes, and stored
    Store,
  };

  Kind kind;
  DType dtype;
  Arithmetic arithmetic = {};
  uint8_t input_count = 0;
  int16_t inputs[15] = {};
  uint32_t axes = 0;  // that it varies along, a bit each
  uint32_t reduced = 0;
  int64_t width = 0;  // its columns, or 0 if it is the same along a row
  int64_t split = 0;  // the columns of a join's first input, or the length that a row total takes
  char* data = nullptr;
  Access access = {};
  DType stored = {};  // a total's result
  Scalar constant = {};
  PointwiseLoop formula = nullptr;
  const char* name = nullptr;  // of the formula
  Kernel kernel = nullptr;
  const ReductionLoop* reduction = nullptr;
  std::span<const Scalar> scalars = {};  // as its own kernel would get them

  std::span<const int16_t> sources() const { return {inputs, input_count}; }
};

struct FusedProgram {
  int axes = 0;
  PerAxis sizes = {};
  std::vector<FusedNode> nodes;  // each after its inputs
  // Cleared if a sum left the range. Only the separate kernels can rescue that.
  mutable bool is_trusted = true;
};

// The context points to a pointer to the program, which knows its memory.
void fused_kernel(const Launch& launch);

}  // namespace rl
