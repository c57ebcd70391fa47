// Builds one fused program: the loops of a step, with the steps that it reads from inlined.
#pragma once

#include "dispatch/deferred.h"

namespace rl {

class Fusion {
 public:
  // The first root gives the loops. The others must have as many elements to loop over.
  explicit Fusion(std::span<const Step* const> roots);

  static int64_t loop_size(const Step& root);

  struct Memory {
    int node;
    Value* value;
  };
  struct Inlined {
    Value* value;
    const Step* step;
    int64_t evaluations;
  };

  FusedProgram program;
  std::vector<Memory> inputs, outputs;  // whose nodes lack only their memory
  std::vector<Inlined> inlined;
  Value* missing = nullptr;  // the latest value that must be in memory first
  bool is_possible = true;
  bool last_root_shares = false;  // work or an input, with those before it

 private:
  // A step's index along each dim: a start, and what a move along each axis adds.
  struct Placement {
    PerAxis start = {};
    std::array<PerAxis, kMostAxes> moves = {};

    Access of(const Access& operand) const;
  };
  struct Known {
    const Value* value;
    DType dtype;
    Access access;
    int64_t width;
    int node;
  };

  void build(std::span<const Step* const> roots);
  int better_lanes() const;
  void add_root(const Step& root, int64_t unrolled);
  bool locate(const Step& step, const PerAxis& strides, Access access, int64_t width,
              Placement& place);
  void ask_for_split(int axis, int64_t step, int64_t boundary, int64_t width);

  int operand_at(const Step::Operand& operand, const Placement& place, int64_t width);
  int value_at(Value& value, DType dtype, const Access& access, int64_t width);
  int inline_value(Value& value, const Access& access, int64_t width);
  int join_at(Value& value, const Access& access, int64_t width, int pieces);
  bool can_inline(const Step& step, const Placement& place, int64_t width) const;
  bool covers(const Access& access, int64_t count) const;

  int result_of(const Step& step, const Placement& place, int64_t width);
  int formula_of(const Step& step, const Placement& place, int64_t width);
  int unrolled_total(const Step& step, Placement place, int64_t width);
  FusedNode total_of(const Step& step, const Placement& place, int64_t width);

  int add(FusedNode node);
  int constant(DType dtype, const char* bytes);
  int real_constant(DType dtype, double value);
  int cast(int node, DType dtype);
  int arithmetic(Arithmetic what, int first, int second = -1);
  void store(int node, Value& value, const Access& access);
  FusedNode access_node(FusedNode::Kind kind, DType dtype, const Access& access,
                        int64_t width) const;

  Device device_;
  std::vector<int64_t> loops_;  // innermost first
  bool unrolls_ = false;        // the innermost, so that axis 0 is the next
  bool keeps_rows_ = false;     // so axis 0 cannot be split
  int swapped_axis_ = 0;        // with axis 0
  int split_axis_ = -1;
  int64_t split_size_ = 0;
  std::vector<Known> known_;
  size_t known_before_root_ = 0;
  int depth_ = 0;
};

// A GPU's fused kernel has each element to itself, and a limited number of operands.
bool fits_one_gpu_kernel(const Fusion& fusion);
void launch_on_gpu(Fusion& fusion);

}  // namespace rl
