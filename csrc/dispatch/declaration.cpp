// Reads a declaration from its description in rushlight/_dispatch/signatures.py.
#include "autograd/node.h"
#include "dispatch/launch.h"
#include "dispatch/plans.h"
#include "tensor/constants.h"

namespace rl {
namespace {

// A declaration lives for good, and so keeps the references that it reads.
class Fields {
 public:
  explicit Fields(PyObject* description) : description_(description) {}

  PyObject* object(const char* name) const {
    return own(PyObject_GetAttrString(description_, name)).release();
  }
  PyObject* optional(const char* name) const {
    return object(name) == Py_None ? nullptr : object(name);
  }
  int number(const char* name) const { return int(to_int64(object(name))); }
  std::optional<Formula> formula(const char* name) const {
    if (!optional(name)) return {};
    return Formula(text_of(object(name)));
  }

 private:
  PyObject* description_;
};

Parameter read_parameter(Fields fields) {
  return {.name = fields.object("name"),
          .default_value = fields.number("required") ? nullptr : fields.object("default"),
          .type = fields.object("type"),
          .convert = fields.object("convert"),
          .accepts = Accepts(fields.number("accepts")),
          .optional = fields.number("optional") != 0};
}

Derivative read_derivative(Fields fields) {
  Derivative derivative{
      fields.optional("function"), {}, fields.formula("kernel"), fields.number("position")};
  for (PyObject* source : items(fields.object("sources"))) {
    derivative.sources.push_back(
        {Given(to_int64(items(source)[0])), uint8_t(to_int64(items(source)[1]))});
  }
  return derivative;
}

}  // namespace

const Declaration& read_declaration(Op* op) {
  static Imported describe("Description");
  const Fields fields(call(describe, op->source).release());
  Declaration declaration{};
  declaration.kind = Kind(fields.number("kind"));
  declaration.traits = fields.number("traits");
  declaration.name = fields.object("name");
  declaration.key = fields.object("key");
  declaration.body = fields.object("body");
  if (PyObject* name = fields.optional("plan")) declaration.plan = find_plan(text_of(name));
  declaration.keyword_names = fields.optional("keyword_names");
  declaration.result_class = fields.optional("result_class");
  declaration.arity = fields.number("arity");
  declaration.positional = fields.number("positional");
  declaration.out_index = fields.number("out_index");
  declaration.dtype_index = fields.number("dtype_index");
  declaration.requires_grad_index = fields.number("requires_grad_index");
  declaration.formula = fields.formula("kernel");
  declaration.categories = fields.number("categories");
  declaration.outputs = fields.number("outputs");
  declaration.refusal = fields.optional("refusal");
  if (PyObject* dtype = fields.optional("second_dtype"))
    declaration.second_dtype = expect_dtype(dtype);
  for (PyObject* parameter : items(fields.object("parameters"))) {
    declaration.parameters.push_back(read_parameter(Fields(parameter)));
    declaration.roles.push_back(Role(Fields(parameter).number("role")));
  }
  if (declaration.parameters.size() > kMaxParameters) {
    fail(ErrorKind::Value, "an operator has at most ", kMaxParameters, " parameters");
  }
  if (declaration.formula && (declaration.outputs > kMaxOutputs ||
                              declaration.outputs + declaration.arity > kMaxOperands)) {
    fail(ErrorKind::Value, "a formula has at most ", kMaxOutputs, " results, and ", kMaxOperands,
         " operands with them");
  }
  for (PyObject* description : items(fields.object("derivatives"))) {
    auto& derivative = declaration.derivatives.emplace_back();
    if (description == Py_None) continue;
    derivative = read_derivative(Fields(description));
    declaration.differentiable = true;
    declaration.differentiates_all_results |=
        std::ranges::count(derivative->sources, Source{Given::Grads, 0}) > 0;
  }
  op->declaration = new Declaration(std::move(declaration));
  return *op->declaration;
}

const Formula::Loop& Formula::look_up(DType dtype) const {
  // A formula that branches is compiled for double precision alone.
  const DType own = compute_dtype(dtype);
  const DType wide = own == DType::Float32     ? DType::Float64
                     : own == DType::Complex64 ? DType::Complex128
                                               : own;
  for (DType candidate : {own, wide}) {
    if (const auto* table = static_cast<const PointwiseLoops*>(find_loops(name_, candidate))) {
      return loops_[int(dtype)] = {intern(name_), table->by_dtype[int(candidate)],
                                   dtype == own ? nullptr : table->by_dtype[int(dtype)], candidate,
                                   table->costly};
    }
  }
  return loops_[int(dtype)];
}

}  // namespace rl
