// The levels of `vmap` and of forward mode, as bases for the classes in `_dispatch`.
#include "python/binding/handler_type.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"
#include "transforms/batch.h"
#include "transforms/dual.h"

namespace rushlight::python {
namespace {

const Tensor& tensor_argument(PyObject* const& object) {
  RL_CHECK_TYPE(is_tensor(object), "expected a Tensor, not ", Py_TYPE(object)->tp_name);
  return Tensor::in(object);
}

Tensor optional_tensor(PyObject* object) {
  return object == Py_None ? Tensor() : tensor_argument(object);
}

template <class Level, int kCount, PyObject* (*kMethod)(Level&, PyObject* const*)>
PyObject* method(PyObject* self, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    RL_CHECK_TYPE(count == kCount, "expected ", kCount, " arguments, not ", count);
    return kMethod(*reinterpret_cast<Level*>(self), values);
  });
}

PyObject* new_batch_level(PyTypeObject* type, PyObject* arguments, PyObject*) {
  return guarded([&] {
    int64_t size = -1;
    RL_CHECK_TYPE(PyTuple_GET_SIZE(arguments) > 0 &&
                      read_integer(PyTuple_GET_ITEM(arguments, 0), size) && size >= 0,
                  "expected the size of the batch");
    Ref<Handler> handler = make_handler(type, Handler::Rank::Transform, handle_batch);
    auto& level = *reinterpret_cast<BatchLevel*>(handler.get());
    level.identity = Storage::meta(INT64_MAX);
    level.size = size;
    handler->sees_composites = true;
    return handler.release();
  });
}

int destroy_batch_level(PyObject* self) {
  reinterpret_cast<BatchLevel*>(self)->identity = {};
  return clear_handler(self);
}

PyObject* holds(BatchLevel& level, PyObject* const* values) {
  return wrap(is_tensor(values[0]) && level.holds(Tensor::in(values[0])));
}
PyObject* wrap_batches(BatchLevel& level, PyObject* const* values) {
  return level.wrap_result(Object::borrow(values[0])).release();
}
PyObject* batch_of(BatchLevel& level, PyObject* const* values) {
  return wrap(level.batch_of(tensor_argument(values[0])));
}
PyObject* rewrap(BatchLevel& level, PyObject* const* values) {
  level.rewrap(tensor_argument(values[0]), tensor_argument(values[1]));
  return Py_NewRef(values[0]);
}

PyObject* new_dual_level(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    Ref<Handler> handler = make_handler(type, Handler::Rank::Transform, handle_dual);
    reinterpret_cast<DualLevel*>(handler.get())->tangents = new Tangents;
    return handler.release();
  });
}

int destroy_dual_level(PyObject* self) {
  delete std::exchange(reinterpret_cast<DualLevel*>(self)->tangents, nullptr);
  return clear_handler(self);
}

PyObject* tangent_of(DualLevel& level, PyObject* const* values) {
  if (!is_tensor(values[0])) return none().release();
  return wrap(level.tangents->of(Tensor::in(values[0]), level.handler));
}
PyObject* root_of(DualLevel& level, PyObject* const* values) {
  return wrap(level.tangents->root_of(tensor_argument(values[0])));
}
PyObject* set_own(DualLevel& level, PyObject* const* values) {
  level.tangents->set_own(tensor_argument(values[0]), optional_tensor(values[1]));
  return Py_NewRef(values[0]);
}
PyObject* set_of_view(DualLevel& level, PyObject* const* values) {
  level.tangents->set_of_view(tensor_argument(values[0]), optional_tensor(values[1]),
                              tensor_argument(values[2]));
  return Py_NewRef(values[0]);
}
PyObject* forget(DualLevel& level, PyObject* const*) {
  level.tangents->clear();
  return none().release();
}

PyObject* shares_storage(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    RL_CHECK_TYPE(count == 2, "expected two tensors");
    return wrap(rushlight::shares_storage(tensor_argument(values[0]), tensor_argument(values[1])));
  });
}

PyObject* root_of_view(PyObject*, PyObject* object) {
  return guarded([&] {
    const Tensor& tensor = tensor_argument(object);
    return wrap(tensor.base().defined() ? tensor.base() : tensor);
  });
}

template <class Level, inquiry kDestroy>
void add_level_type(PyObject* module, const char* name, newfunc make, PyMethodDef* methods,
                    PyMemberDef* members) {
  PyType_Slot slots[] = {{Py_tp_new, slot(make)},
                         {Py_tp_dealloc, slot(deallocate_handler<kDestroy>)},
                         {Py_tp_methods, methods},
                         {Py_tp_members, members},
                         {}};
  PyType_Spec spec = {name, sizeof(Level), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  add_type(module, spec, handler_type(module));
}

const Registration kRegistration([](PyObject* module) {
#define RL_METHOD(Level, name, count, function, text) \
  {name, as_method(method<Level, count, function>), METH_FASTCALL, text}
  static PyMethodDef batch_methods[] = {
      RL_METHOD(BatchLevel, "holds", 1, holds, "Whether a value is a sample of this level."),
      RL_METHOD(BatchLevel, "wrap", 1, wrap_batches,
                "The sample of a batch, or of each in a tuple."),
      RL_METHOD(BatchLevel, "batch_of", 1, batch_of,
                "A sample's batch, or a tensor expanded to one."),
      RL_METHOD(BatchLevel, "rewrap", 2, rewrap, "Make a sample show another batch."),
      {}};
  static PyMethodDef dual_methods[] = {
      RL_METHOD(DualLevel, "tangent_of", 1, tangent_of, "A value's tangent, or None."),
      RL_METHOD(DualLevel, "root_of", 1, root_of, "The tensor whose tangent a write would change."),
      RL_METHOD(DualLevel, "set_own", 2, set_own, "Give a tensor a tangent, and return it."),
      RL_METHOD(DualLevel, "set_of_view", 3, set_of_view, "Give a view a tangent and a root."),
      RL_METHOD(DualLevel, "forget", 0, forget, "Drop every tangent."),
      {}};
#undef RL_METHOD
  static PyMemberDef batch_members[] = {
      {"batch_size", T_LONGLONG, offsetof(BatchLevel, size), READONLY},
      {"spreads_since", T_ULONGLONG, offsetof(BatchLevel, spreads_since), 0},
      {}};
  static PyMemberDef no_members[] = {{}};
  add_level_type<BatchLevel, destroy_batch_level>(module, "rushlight._C._BatchLevel",
                                                  new_batch_level, batch_methods, batch_members);
  add_level_type<DualLevel, destroy_dual_level>(module, "rushlight._C._DualLevel", new_dual_level,
                                                dual_methods, no_members);
  static PyMethodDef functions[] = {
      {"_root_of_view", root_of_view, METH_O,
       "_root_of_view(tensor, /)\n--\n\nThe base of a tensor or a sample, or else itself."},
      {"_shares_storage", as_method(shares_storage), METH_FASTCALL,
       "_shares_storage(first, second, /)\n--\n\nWhether two tensors, or their batches, do."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python
