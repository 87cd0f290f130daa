#include "autograd/hooks.h"

#include "autograd/accumulate.h"
#include "autograd/batches.h"

namespace rushlight {
namespace {

void read_tuple(const Object& tuple, Tensor* tensors, int64_t count) {
  RL_CHECK(PyTuple_Check(tuple.get()) && PyTuple_GET_SIZE(tuple.get()) == count,
           "a hook has returned an incorrect number of values: expected a tuple of ", count);
  for (int64_t i = 0; i < count; ++i) {
    PyObject* item = PyTuple_GET_ITEM(tuple.get(), i);
    RL_CHECK_TYPE(item == Py_None || is_tensor(item), "a hook must return tensors or None, not ",
                  Py_TYPE(item)->tp_name);
    tensors[i] = item == Py_None ? Tensor() : Tensor::borrow(item);
  }
}

template <class... Arguments>
Object call_method(int64_t batch_size, PyObject* hooks, const char* name, Arguments... arguments) {
  const Object method = Object::checked(PyObject_GetAttrString(hooks, name));
  return call_over_batch(batch_size, method.get(),
                         Object::checked(PyTuple_Pack(sizeof...(arguments), arguments...)).get());
}

void filter_gradients(PyObject* hooks, const char* method, const Node& node, Tensor* grads,
                      int64_t batch_size) {
  if (!hooks) return;
  const Object owned = Object::borrow(hooks);
  const int64_t count = node.outputs.size();
  read_tuple(call_method(batch_size, hooks, method, tuple_of({grads, count}).get()), grads, count);
  for (int64_t i = 0; i < count; ++i) {
    if (grads[i].defined() && (batch_size >= 0 || !can_stay_wrapped(grads[i], node, i)))
      grads[i] = conform_batch(std::move(grads[i]), node.outputs[i], batch_size, "a hook");
  }
}

}  // namespace

Object tuple_of(TensorList tensors) {
  Object tuple = Object::checked(PyTuple_New(tensors.size()));
  for (int64_t i = 0; i < tensors.size(); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i,
                     Py_NewRef(tensors[i].defined() ? tensors[i].object() : Py_None));
  }
  return tuple;
}

void run_tensor_hooks(Node& node, Tensor* grads, int64_t batch_size) {
  filter_gradients(leaf_hooks(node), "on_gradients", node, grads, batch_size);
  filter_gradients(node.hooks.get(), "on_gradients", node, grads, batch_size);
}

void run_pre_hooks(Node& node, Tensor* grads, int64_t batch_size) {
  filter_gradients(node.hooks.get(), "before_node", node, grads, batch_size);
}

void run_post_hooks(Node& node, Tensor* results, const Tensor* grads, int64_t batch_size) {
  if (const Object hooks = Object::borrow(leaf_hooks(node))) {
    call_method(batch_size, hooks.get(), "after_accumulation", node.saved[0].value.get());
  }
  if (const Object hooks = node.hooks) {
    const int64_t count = node.edges.size();
    read_tuple(call_method(batch_size, hooks.get(), "after_node", tuple_of({results, count}).get(),
                           tuple_of({grads, node.outputs.size()}).get()),
               results, count);
  }
}

}  // namespace rushlight
