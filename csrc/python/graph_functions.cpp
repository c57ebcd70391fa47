// What the autograd package is written with.
#include "autograd/history.h"
#include "autograd/saved.h"
#include "dispatch/writes.h"
#include "python/module.h"

namespace rl {
namespace {

uint32_t checked_output(const Node* node, PyObject* number) {
  const int64_t index = to_int64(number);
  if (node && (index < 0 || index >= node->contents.outputs.size())) {
    fail(ErrorKind::Index, "the node has no output ", index);
  }
  return uint32_t(index);
}

// Each input is a tensor, None, or another node's (node, output index) pair.
Ref<> make_node(Arguments args) {
  auto* type = reinterpret_cast<PyTypeObject*>(args[0]);
  if (!PyType_Check(type) || !PyType_IsSubtype(type, node_type))
    fail(ErrorKind::Type, "expected a node class");
  Ref<Node> node = new_node(type);
  const Ref<> inputs = own(PySequence_Tuple(args[1]));
  for (PyObject* input : items(inputs)) {
    const bool is_pair = PyTuple_Check(input) && items(input).size() == 2;
    if (!is_pair || items(input)[0] == Py_None) {
      add_edge(node, is_pair || input == Py_None ? nullptr : expect_tensor(input));
      continue;
    }
    Node* receiver = expect_node(items(input)[0]);
    const uint32_t index = checked_output(receiver, items(input)[1]);
    node->contents.edges.push_back({new_reference(receiver), index, -1, 0});
  }
  return node;
}

template <void (*kSet)(Tensor*, Node*, uint32_t)>
void change_history(Arguments args) {
  Node* node = args.optional(1) ? expect_node(args[1]) : nullptr;
  kSet(expect_tensor(args[0]), node, checked_output(node, args[2]));
}

PyMethodDef functions[] = {
    function_entry<make_node>("make_node"),
    function_entry<change_history<set_history>>("set_history"),
    function_entry<change_history<rewrite_history>>("rewrite_history"),
    function_entry("backward_order",
                   [](Arguments args) { return backward_order(args[0], args.optional(1)); }),
    function_entry("any_compiled",
                   [](Arguments args) {
                     if (!run_deferred || !PyList_Check(args[0])) return boolean(false);
                     return boolean(std::ranges::any_of(items(args[0]), [](PyObject* node) {
                       return expect_node(node)->is_compiled;
                     }));
                   }),
    function_entry(
        "gradient_receiver",
        [](Arguments args) { return or_none(gradient_receiver(expect_tensor(args[0])).get()); }),
    function_entry(
        "geometry",
        [](Arguments args) { return abandon_recording(), geometry_tuple(expect_tensor(args[0])); }),
    function_entry("finish_write", [](Arguments args) { finish_write(expect_tensor(args[0])); }),
    function_entry(
        "check_write_allowed",
        [](Arguments args) { check_write_allowed(expect_tensor(args[0]), args.flag(1)); }),
    function_entry(
        "version_identity",
        [](Arguments args) { return own(PyLong_FromVoidPtr(expect_tensor(args[0])->version)); }),
    function_entry("without_private_bases",
                   [](Arguments args) { return release_private_bases(args[0]), share(args[0]); }),
    function_entry("mark_function_view",
                   [](Arguments args) {
                     Tensor* tensor = expect_tensor(args[0]);
                     if (tensor->base) tensor->view_kind = ViewKind::FromFunction;
                   }),
    {}};

}  // namespace

void add_graph_functions(PyObject* module) { check(PyModule_AddFunctions(module, functions)); }

}  // namespace rl
