#include "python/autograd/node_type.h"

#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {
namespace {

Node& as_node(PyObject* self) { return *reinterpret_cast<Node*>(self); }

// Types are made only for the nodes that somebody looks at, which keeps import fast.
PyTypeObject* type_named(const char* name) {
  static PyObject* const types = Object::checked(PyDict_New()).release();
  PyObject* type = PyDict_GetItemString(types, name);
  if (!type) {
    const Object made = Object::checked(
        PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyType_Type), "s(O){s()ss}", name,
                              node_type, "__slots__", "__module__", "builtins"));
    check_status(PyDict_SetItemString(types, name, made.get()));
    type = made.get();
  }
  return reinterpret_cast<PyTypeObject*>(type);
}

PyObject* name(PyObject* self, PyObject*) { return PyUnicode_FromString(as_node(self).name); }

PyObject* sequence_number(PyObject* self, PyObject*) {
  return PyLong_FromUnsignedLongLong(as_node(self).sequence);
}

PyObject* variable(PyObject* self, void*) {
  const Node& node = as_node(self);
  if (node.flags & Node::kAccumulates) return Py_NewRef(node.saved[0].value.get());
  // A Function may keep something of its own under this name.
  if (PyObject* own = node.dict ? PyDict_GetItemString(node.dict, "variable") : nullptr)
    return Py_NewRef(own);
  return PyErr_Format(PyExc_AttributeError, "'%s' object has no attribute 'variable'", node.name);
}

int set_variable(PyObject* self, PyObject* value, void*) {
  return guarded([&] {
    const Object dict = Object::checked(PyObject_GenericGetDict(self, nullptr));
    return value ? PyDict_SetItemString(dict.get(), "variable", value)
                 : PyDict_DelItemString(dict.get(), "variable");
  });
}

PyObject* next_functions(PyObject* self, void*) {
  return guarded([&] {
    Object pairs = Object::checked(PyTuple_New(as_node(self).edges.size()));
    for (int64_t i = 0; i < as_node(self).edges.size(); ++i) {
      const Edge edge = as_node(self).edges[i];
      PyTuple_SET_ITEM(
          pairs.get(), i,
          Object::checked(Py_BuildValue("OI", node_object(edge.node.get()).get(), edge.output))
              .release());
    }
    return pairs.release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(Node, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Node, weak_references), READONLY},
      {"_hooks", T_OBJECT, offsetof(Node, hooks), 0},
      {}};
  static PyMethodDef methods[] = {
      {"name", name, METH_NOARGS, "name($self, /)\n--\n\nThe name of the derivative."},
      {"_sequence_nr", sequence_number, METH_NOARGS,
       "_sequence_nr($self, /)\n--\n\nA number that is greater for a later node."},
      {}};
  static PyGetSetDef properties[] = {
      {"next_functions", next_functions, nullptr,
       "For each input, its node and which output of that it is."},
      {"variable", variable, set_variable, "The leaf of an AccumulateGrad."},
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_doc,
       const_cast<char*>(
           "Node()\n--\n\nA node of the backward graph, which only an operation makes.")},
      {Py_tp_dealloc, slot(rushlight::detail::deallocate_node)},
      {Py_tp_traverse, slot(rushlight::detail::traverse_node)},
      {Py_tp_clear, slot(rushlight::detail::clear_node)},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      {Py_tp_getset, properties},
      {}};
  static PyType_Spec spec = {"rushlight._C.Node", sizeof(Node), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                                 Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  node_type = add_type(module, spec);
});

}  // namespace

Object node_object(Node* node) {
  if (!node) return none();
  Object object = Object::borrow(&node->header);
  if (Py_IS_TYPE(object.get(), node_type)) {
    PyObject* type = reinterpret_cast<PyObject*>(type_named(node->name));
    check_status(PyObject_SetAttrString(object.get(), "__class__", type));
  }
  return object;
}

}  // namespace rushlight::python
