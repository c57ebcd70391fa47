// The node as a Python object: its life, and what the engine may ask of it.
#include "autograd/node.h"

#include <cstddef>

#include "autograd/history.h"
#include "autograd/saved.h"
#include "tensor/constants.h"
#include "tensor/entries.h"

namespace rl {

PyTypeObject* node_type;

namespace {

int64_t sequence_counter = 0;

int traverse(Node* node, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(node));
  Py_VISIT(node->variable);
  Py_VISIT(node->hooks);
  Py_VISIT(node->dict);
  for (const Edge& edge : node->contents.edges) Py_VISIT(edge.node);
  for (const Saved& saved : node->contents.saved) Py_VISIT(saved.value);
  return 0;
}

int clear(Node* node) {
  if (node->variable) node->variable->grad_state->accumulator = nullptr;
  Py_CLEAR(node->variable);
  Py_CLEAR(node->hooks);
  Py_CLEAR(node->dict);
  for (Edge& edge : node->contents.edges) Py_CLEAR(edge.node);
  for (Saved& saved : node->contents.saved) Py_CLEAR(saved.value);
  return 0;
}

void destroy(PyObject* object) {
  Node* node = reinterpret_cast<Node*>(object);
  clear(node);
  node->contents.~NodeContents();
  PyTypeObject* type = Py_TYPE(node);
  type->tp_free(node);
  Py_DECREF(type);
}

// Whatever could lead back to the node is cut at once, since the rest may have to wait.
void deallocate(Node* node) {
  PyObject_GC_UnTrack(node);
  if (node->variable) node->variable->grad_state->accumulator = nullptr;
  Ref<Tensor> variable(std::exchange(node->variable, nullptr));
  if (node->weak_references) PyObject_ClearWeakRefs(as_object(node));
  destroy_in_turn(as_object(node), destroy);
}

Ref<> next_functions(Node* node) {
  return make_tuple(node->contents.edges.size(), [&](int i) {
    const Edge edge = node->contents.edges[i];
    return pack_tuple(or_none(edge.node), integer(edge.output_index));
  });
}

Ref<> output_forms(Node* node) {
  return make_tuple(node->contents.outputs.size(), [&](int i) {
    const OutputForm form = node->contents.outputs[i];
    return pack_tuple(tuple_of({&node->contents.dims[form.first_dim], form.ndim}),
                      dtype_object(form.dtype), device_object(form.device));
  });
}

// What an operator's node saved of one argument, or of its result; NotImplemented if nothing.
Ref<> saved_as(Node* node, PyObject* name) {
  const auto is_named = [&](const char* text) {
    return PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, text) == 0;
  };
  for (const Saved& saved : node->contents.saved) {
    if (!node->declaration) break;
    const auto [what, index] = saved.source;
    const bool is_argument =
        what == Given::Argument &&
        (node->declaration->parameters[index].name == name || (index == 0 && is_named("self")));
    if (is_argument || (what == Given::Result && index == 0 && is_named("result"))) {
      return unpack(node, saved, true);
    }
  }
  return share(Py_NotImplemented);
}

PyMethodDef methods[] = {
    method_entry<Node>(
        "_evaluate", "",
        [](Node* self, Arguments args) { return evaluate_node(self, args[0], args[1]); }),
    method_entry<Node>("_deliver", "",
                       [](Node* self, Arguments args) {
                         deliver_gradients(self, args[0], args[1]);
                         if (!args.flag(2)) return;
                         if (self->declaration) return release_saved(self);
                         call_method(as_object(self), "_release");
                       }),
    method_entry<Node>("_release", "", [](Node* self) { release_saved(self); }),
    method_entry<Node>("_save", "",
                       [](Node* self, Arguments args) { save_for_function(self, args[0]); }),
    method_entry<Node>("_saved", "",
                       [](Node* self) {
                         const auto& saved = self->contents.saved;
                         return make_tuple(saved.size(),
                                           [&](int i) { return unpack(self, saved[i], true); });
                       }),
    method_entry<Node>("_saved_as", "",
                       [](Node* self, Arguments args) { return saved_as(self, args[0]); }),
    method_entry<Node>(
        "_add_output", "",
        [](Node* self, Arguments args) { add_output(self, expect_tensor(args[0])); }),
    method_entry<Node>("_sequence_nr", "The order in which nodes were made.",
                       [](Node* self) { return integer(self->sequence); }),
    {}};

PyGetSetDef properties[] = {
    property_entry<Node>("next_functions", "A (node, output index) pair for each input.",
                         [](Node* self) { return next_functions(self); }),
    property_entry<Node>("_output_forms", "", [](Node* self) { return output_forms(self); }),
    property_entry<Node>("_is_pointwise", "",
                         [](Node* self) {
                           const Declaration* of = self->declaration;
                           return boolean(of && of->kind == Kind::Pointwise);
                         }),
    {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
    {}};

PyMemberDef members[] = {
    {"variable", T_OBJECT_EX, offsetof(Node, variable), READONLY,
     "The leaf that this node serves."},
    {"_hooks", T_OBJECT, offsetof(Node, hooks), 0, nullptr},
    {"__dictoffset__", T_PYSSIZET, offsetof(Node, dict), READONLY, nullptr},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(Node, weak_references), READONLY, nullptr},
    {}};

// A named subclass inherits the first three, and repeats the others.
PyType_Slot slots[] = {slot(Py_tp_methods, methods),
                       slot(Py_tp_getset, properties),
                       slot(Py_tp_members, members),
                       slot(Py_tp_dealloc, deallocate),
                       slot(Py_tp_traverse, traverse),
                       slot(Py_tp_clear, clear),
                       {}};
constexpr unsigned kFlags =
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION;

}  // namespace

Node* expect_node(PyObject* object) {
  if (!PyObject_TypeCheck(object, node_type)) {
    fail(ErrorKind::Type, "expected a graph node, not ", Py_TYPE(object)->tp_name);
  }
  return reinterpret_cast<Node*>(object);
}

PyTypeObject* node_type_named(PyObject* name) {
  static Imported node_methods("Node");
  static PyObject* const known = own(PyDict_New()).release();
  if (PyObject* type = PyDict_GetItem(known, name)) return reinterpret_cast<PyTypeObject*>(type);
  // Made natively: a class statement would give it a slower deallocator.
  const Ref<> full_name = own(PyUnicode_FromFormat("builtins.%U", name));
  PyType_Spec spec{text_of(full_name.get()), sizeof(Node), 0, kFlags, slots + 3};
  const Ref<> type = own(PyType_FromSpecWithBases(&spec, node_methods));
  check(PyDict_SetItem(known, name, type));
  return reinterpret_cast<PyTypeObject*>(type.get());
}

int64_t next_sequence_number() { return sequence_counter; }

Ref<Node> new_node(PyTypeObject* type) {
  static Imported note_node("note_node");
  Ref node(reinterpret_cast<Node*>(own(type->tp_alloc(type, 0)).release()));
  new (&node->contents) NodeContents;
  node->sequence = sequence_counter++;
  node->is_compiled = thread_state.deferral == Deferral::Compiled;
  if (anomaly_detection) [[unlikely]]
    call(note_node, node);
  return node;
}

void add_output(Node* node, const Tensor* output) {
  NodeContents& contents = node->contents;
  contents.outputs.push_back({contents.dims.size(), output->ndim, output->dtype, output->device()});
  contents.dims.append(output->shape());
  if (note_stream && is_accelerator(output->device())) {
    call(note_stream, as_object(node), device_object(output->device()));
  }
}

void add_node_type(PyObject* module) {
  node_type = add_type(
      module, "Node",
      {"rushlight.autograd.graph.Node", sizeof(Node), 0, kFlags | Py_TPFLAGS_BASETYPE, slots});
}

}  // namespace rl
