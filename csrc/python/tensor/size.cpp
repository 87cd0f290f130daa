// `rushlight.Size`. Its less common methods are added in _core/size.py.
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight::python {
namespace {

PyTypeObject* size_type = nullptr;

Object size_from_tuple(const Object& tuple) {
  Dims sizes(PyTuple_GET_SIZE(tuple.get()));
  for (int64_t i = 0; i < sizes.size(); ++i) {
    PyObject* item = PyTuple_GET_ITEM(tuple.get(), i);
    sizes[i] = item == Py_True;
    RL_CHECK_TYPE(PyBool_Check(item) || read_integer(item, sizes[i]),
                  "torch.Size() takes an iterable of 'int' (item ", i, " is '",
                  Py_TYPE(item)->tp_name, "')");
  }
  return size_object(sizes);
}

PyObject* make_size(PyTypeObject*, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    return size_from_tuple(Object::checked(PyTuple_Type.tp_new(&PyTuple_Type, arguments, keywords)))
        .release();
  });
}

PyObject* subscript(PyObject* self, PyObject* key) {
  if (int64_t index; read_small_int(key, index)) {
    if (index < 0) index += PyTuple_GET_SIZE(self);
    if (index >= 0 && index < PyTuple_GET_SIZE(self))
      return Py_NewRef(PyTuple_GET_ITEM(self, index));
  }
  return guarded([&] {
    Object item = Object::checked(PyTuple_Type.tp_as_mapping->mp_subscript(self, key));
    return (PySlice_Check(key) ? size_from_tuple(item) : item).release();
  });
}

PyObject* concatenate(PyObject* first, PyObject* second) {
  return guarded([&] {
    return size_from_tuple(Object::checked(PyTuple_Type.tp_as_sequence->sq_concat(first, second)))
        .release();
  });
}

PyObject* add(PyObject* first, PyObject* second) {
  if (!PyTuple_Check(first) || !PyTuple_Check(second)) Py_RETURN_NOTIMPLEMENTED;
  return concatenate(first, second);
}

// False unless `shape` is a plain tuple of sizes that fits `sizes`, which it then widens.
bool broadcast_into(Dims& sizes, PyObject* shape) {
  if (!PyTuple_CheckExact(shape) && Py_TYPE(shape) != size_type) return false;
  const int64_t rank = PyTuple_GET_SIZE(shape);
  if (rank > sizes.size()) {
    Dims longer(rank - sizes.size(), 1);
    longer.append(sizes);
    sizes = std::move(longer);
  }
  for (int64_t d = 0, size; d < rank; ++d) {
    if (!read_small_int(PyTuple_GET_ITEM(shape, d), size) || size < 0) return false;
    int64_t& known = sizes[sizes.size() - rank + d];
    if (known == 1) known = size;
    else if (size != 1 && size != known) return false;
  }
  return true;
}

PyObject* broadcast_sizes(PyObject*, PyObject* shapes) {
  return guarded([&] {
    RL_CHECK_TYPE(PyTuple_Check(shapes), "expected a tuple of shapes");
    Dims sizes;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(shapes); ++i) {
      if (!broadcast_into(sizes, PyTuple_GET_ITEM(shapes, i))) return none().release();
    }
    return size_object(sizes).release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char*>("Size(iterable=(), /)\n--\n\n"
                                    "The sizes of a tensor's dimensions, as a tuple of ints.")},
      {Py_tp_new, slot(make_size)},
      {Py_mp_subscript, slot(subscript)},
      {Py_nb_add, slot(add)},
      {Py_sq_concat, slot(concatenate)},
      {}};
  static PyType_Spec spec = {"rushlight.Size", 0, 0, Py_TPFLAGS_DEFAULT, slots};
  size_type = add_type(module, spec, &PyTuple_Type);
  static PyMethodDef functions[] = {
      {"_broadcast_sizes", broadcast_sizes, METH_O,
       "_broadcast_sizes(shapes, /)\n--\n\n"
       "What tuples of sizes broadcast to, or None for anything else."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace

// A program asks for the same few shapes again and again, and making a tuple of a subclass costs
// more than a whole addition (`x.shape`: 73 ns against 49).
Object size_object(IntArrayRef sizes) {
  static PyObject* recent[256];
  uint64_t hash = sizes.size();
  for (int64_t size : sizes) hash = (hash + size) * 0x9e3779b97f4a7c15;
  PyObject*& known = recent[(hash >> 56 ^ hash) & 255];
  bool matches = known && PyTuple_GET_SIZE(known) == sizes.size();
  for (int64_t d = 0, size; matches && d < sizes.size(); ++d) {
    matches = read_small_int(PyTuple_GET_ITEM(known, d), size) && size == sizes[d];
  }
  if (matches) return Object::borrow(known);
  Object made = int_tuple(sizes, size_type);
  if (sizes.size() <= kMaxDims) Object::steal(std::exchange(known, Object(made).release()));
  return made;
}

}  // namespace rushlight::python
