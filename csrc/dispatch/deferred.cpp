// Decides which steps of a graph share their loops, and runs them.
#include "dispatch/deferred.h"

#include <memory>
#include <ranges>

#include "dispatch/fusion.h"
#include "dispatch/unrolling.h"

namespace rl {
namespace {

constexpr int kMostSiblingsTried = 8;

bool fits_device(const Fusion& fusion, const Step& root) {
  return root.result().value->device == Device::Cpu || fits_one_gpu_kernel(fusion);
}

class Runner {
 public:
  Runner(Graph& graph, PyObject* report) : graph_(graph), report_(report) {}

  // The last value has the most ancestors, so it can store the most on its way.
  void run() {
    for (int index = 0; Value& value : graph_) {
      value.index = index++;
      value.is_done = value.steps.empty();
      if (!value.is_done) continue;
      value.memory = share(value.storage.get());
      check_bounds(value.memory, DType::UInt8, value.nbytes - 1,
                   {});  // an earlier queue may have failed
    }
    for (Value& value : graph_ | std::views::reverse) {
      if (value.is_live) compute(value);
    }
  }

 private:
  void compute(Value& value) {
    if (value.is_done) return;
    value.is_wanted = true;
    for (const Step& step : value.steps) {
      if (!run_fused(step)) run_alone(step);
    }
    value.is_done = true;
    free_what_is_spent();
  }

  // False if the step is better, or only, run by its own kernel.
  bool run_fused(const Step& step) {
    const bool must_round_alike = step.result().value->evaluations > 0 && is_unrolled(step);
    const bool is_short = Fusion::loop_size(step) < std::max<int64_t>(fewest_deferred / 128, 2);
    if (!fuses_ || (is_short && !must_round_alike)) return false;
    std::vector<const Step*> roots{&step};
    auto fusion = std::make_unique<Fusion>(roots);
    for (; fusion->missing && fusion->is_possible; fusion = std::make_unique<Fusion>(roots)) {
      compute(*fusion->missing);
    }
    if (!fusion->is_possible || !fits_device(*fusion, step)) return false;
    add_siblings(roots, fusion);
    if (roots.size() == 1 && fusion->inlined.empty() && !must_round_alike) return false;

    FusedProgram& program = fusion->program;
    for (const auto [node, value] : fusion->outputs) memory_of(*value);
    step.result().value->device == Device::Cpu ? launch_on_cpu(*fusion) : launch_on_gpu(*fusion);
    if (!program.is_trusted) {
      const Override apart(fuses_, false);
      run_alone(step);
      return true;
    }
    for (const Fusion::Inlined& one : fusion->inlined) one.value->evaluations += one.evaluations;
    for (const Fusion::Memory& output : fusion->outputs)
      output.value->is_done |= output.value != step.result().value;
    describe(roots, fusion.get());
    return true;
  }

  static void launch_on_cpu(Fusion& fusion) {
    FusedProgram& program = fusion.program;
    for (const auto* list : {&fusion.inputs, &fusion.outputs}) {
      for (const auto [node, value] : *list) program.nodes[node].data = value->memory->data;
    }
    // The operand only tells how long the launch will take.
    const PerAxis still{};
    Operands operands;
    operands.add({nullptr, program.sizes.data(), still.data(), program.axes, DType::UInt8},
                 {fusion.outputs[0].value->memory, 0, 0});
    launch({"fused", fused_kernel}, operands, {}, Context::of(&program));
  }

  // Other live values join the loops if they would otherwise repeat some of the work.
  void add_siblings(std::vector<const Step*>& roots, std::unique_ptr<Fusion>& fusion) {
    int tries = 0;
    for (int index = roots[0]->result().value->index - 1; index >= 0 && tries < kMostSiblingsTried;
         --index) {
      Value& other = graph_[index];
      if (!other.is_live || other.is_done || other.is_wanted || other.steps.size() > 1 ||
          other.device != roots[0]->result().value->device ||
          Fusion::loop_size(other.steps[0]) != Fusion::loop_size(*roots[0]) ||
          std::ranges::count(fusion->outputs, &other, &Fusion::Memory::value)) {
        continue;
      }
      ++tries;
      roots.push_back(&other.steps[0]);
      auto larger = std::make_unique<Fusion>(roots);
      const bool pays = larger->is_possible && !larger->missing && larger->last_root_shares &&
                        fits_device(*larger, *roots[0]);
      pays ? void(fusion = std::move(larger)) : roots.pop_back();
    }
  }

  void run_alone(const Step& step) {
    for (const Step::Operand& input : step.inputs()) {
      if (input.value) compute(*input.value);
    }
    PerAxis sizes[kMaxOperands], strides[kMaxOperands];
    Operands operands;
    for (int k = 0; const Step::Operand& operand : step.operands) {
      if (!operand.value) {
        if (step.kind != Step::Kind::Copy)
          operands.add_constant(const_cast<char*>(operand.constant.bytes), operand.dtype);
        continue;  // a fill has its number among the scalars
      }
      const int ndim = operand.value->device == step.result().value->device ? step.ndim : 0;
      for (int dim = 0, place = step.ndim - 1; place >= 0; ++dim, --place) {
        const bool is_repeated = operand.access.strides[dim] == 0 &&
                                 k != (step.kind == Step::Kind::Reduce) &&
                                 step.kind != Step::Kind::Rows;
        sizes[k][place] = is_repeated ? 1 : step.sizes[dim];
        strides[k][place] = operand.access.strides[dim];
      }
      operands.add({nullptr, sizes[k].data(), strides[k].data(), ndim, operand.dtype},
                   {memory_of(*operand.value), operand.access.offset * itemsize(operand.dtype), 0});
      ++k;
    }
    launch(step.kernel, operands, step.scalars, step.context);
    const Step* root = &step;
    describe({&root, 1}, nullptr);
  }

  static Storage* memory_of(Value& value) {
    if (!value.memory) {
      value.memory =
          value.is_live ? share(value.storage.get()) : new_storage(value.nbytes, value.device);
      give_bytes(value.memory);
    }
    return value.memory;
  }

  void free_what_is_spent() {
    std::vector<Value*> open;
    for (Value& value : graph_) {
      value.is_needed = !value.is_done && (value.is_live || value.is_wanted);
      if (value.is_needed) open.push_back(&value);
    }
    while (!open.empty()) {
      const Value* value = open.back();
      open.pop_back();
      for (const Step& step : value->steps) {
        for (const Step::Operand& input : step.inputs()) {
          if (input.value && !std::exchange(input.value->is_needed, true) && !input.value->is_done)
            open.push_back(input.value);
        }
      }
    }
    for (Value& value : graph_) {
      if (!value.is_needed && !value.is_live) value.memory = {}, value.storage = {};
    }
  }

  // Adds ("launch", the operators, the elements that it loops over, how many tensors it writes) to
  // the report.
  void describe(std::span<const Step* const> roots, const Fusion* fusion) const {
    if (!report_) return;
    std::vector<const Step*> steps(roots.begin(), roots.end());
    std::vector<const Value*> written;
    for (size_t i = 0; fusion && i < fusion->inlined.size(); ++i)
      steps.push_back(fusion->inlined[i].step);
    for (size_t i = 0; fusion && i < fusion->outputs.size(); ++i) {
      const Value* value = fusion->outputs[i].value;
      if (value->is_live || value->is_wanted) written.push_back(value);
    }
    std::ranges::sort(steps, {}, [](const Step* step) { return step->result().value->index; });
    std::ranges::sort(written);
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
    const Ref<> names = make_tuple(steps.size(), [&](size_t i) {
      return steps[i]->operation ? share(steps[i]->operation)
                                 : own(PyUnicode_FromString(steps[i]->kernel.name));
    });
    const int64_t results =
        std::max<int64_t>(std::unique(written.begin(), written.end()) - written.begin(), 1);
    check(PyList_Append(report_, pack_tuple(own(PyUnicode_FromString("launch")), names,
                                            integer(roots[0]->numel()), integer(results))));
  }

  Graph& graph_;
  PyObject* report_;
  bool fuses_ = true;
};

}  // namespace

void compute_live_values(Graph& graph, PyObject* report) { Runner(graph, report).run(); }

}  // namespace rl
