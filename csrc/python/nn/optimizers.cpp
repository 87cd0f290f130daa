// Steps a whole parameter group in one call. Each function returns the parameters that it leaves
// to the general path in optim/: those without state yet, or of a rare dtype, layout or class.
#include "generated/ops/updates.h"
#include "python/binding/shortcut.h"

namespace rushlight::python {
namespace {

// The keys of groups and of state.
namespace key {
Interned params("params"), lr("lr"), weight_decay("weight_decay"), maximize("maximize"),
    momentum("momentum"), dampening("dampening"), nesterov("nesterov"), betas("betas"), eps("eps"),
    amsgrad("amsgrad"), decoupled_weight_decay("decoupled_weight_decay"), alpha("alpha"),
    centered("centered"), differentiable("differentiable"), capturable("capturable"), grad("grad"),
    step("step"), momentum_buffer("momentum_buffer"), exp_avg("exp_avg"), exp_avg_sq("exp_avg_sq"),
    max_exp_avg_sq("max_exp_avg_sq"), square_avg("square_avg"), grad_avg("grad_avg");
}  // namespace key

// Hashing and comparing keys can run Python, so the result is used or owned before the next call.
PyObject* find(PyObject* dict, PyObject* name) {
  if (!dict || !PyDict_Check(dict)) return nullptr;
  PyObject* value = PyDict_GetItemWithError(dict, name);
  if (!value && PyErr_Occurred()) fail_with_python_error();
  return value;
}

// A group's options. Anything but plain numbers and bools, such as a tensor, makes it unusual.
class Group {
 public:
  explicit Group(PyObject* dict) : dict_(dict) {
    is_usual_ = !flag(key::differentiable) && !flag(key::capturable) && is_usual_;
  }

  bool is_usual() const { return is_usual_; }
  PyObject* dict() const { return dict_; }
  bool flag(Interned& name) {
    PyObject* value = find(dict_, name.get());
    is_usual_ &= !value || PyBool_Check(value);
    return value == Py_True;
  }
  double number(Interned& name) { return read(find(dict_, name.get())); }
  double number(Interned& name, Py_ssize_t index) {
    PyObject* pair = find(dict_, name.get());
    const bool is_pair =
        pair && (PyTuple_Check(pair) || PyList_Check(pair)) && PySequence_Fast_GET_SIZE(pair) == 2;
    return read(is_pair ? PySequence_Fast_GET_ITEM(pair, index) : nullptr);
  }

 private:
  double read(PyObject* value) {
    if (value && PyFloat_Check(value)) return PyFloat_AS_DOUBLE(value);
    int64_t integer = 0;
    is_usual_ &= value && read_small_int(value, integer);
    return static_cast<double>(integer);
  }

  PyObject* dict_;
  bool is_usual_ = true;
};

// A tensor whose `.grad` is the field, and that takes over no operation.
bool is_plain(PyObject* object) {
  if (!is_tensor(object) || Tensor::in(object).has(TensorImpl::kSpecial)) return false;
  PyObject* descriptor = _PyType_Lookup(Py_TYPE(object), key::grad.get());
  return descriptor && Py_IS_TYPE(descriptor, &PyGetSetDescr_Type);
}

Tensor gradient_of(const Tensor& parameter) {
  if (RL_LIKELY(is_ordinary(parameter))) return parameter.grad();
  const Object grad = Object::checked(PyObject_GetAttr(parameter.object(), key::grad.get()));
  return is_tensor(grad.get()) ? Tensor::in(grad) : Tensor();
}

// What an optimizer keeps for one parameter.
class State {
 public:
  State(PyObject* states, const Tensor& parameter, bool is_wanted = true)
      : dict_(Object::borrow(is_wanted ? find(states, parameter.object()) : nullptr)) {}

  // Undefined unless it is wanted.
  Tensor tensor(Interned& name, bool is_wanted = true) {
    if (!is_wanted) return {};
    PyObject* value = find(dict_.get(), name.get());
    if (value && is_tensor(value)) return Tensor::borrow(value);
    is_complete_ = false;
    return {};
  }
  bool is_complete() const { return is_complete_; }

 private:
  Object dict_;
  bool is_complete_ = true;
};

// `step(parameter, gradient)` returns false if it leaves the parameter alone.
template <class Step>
Object step_group(const Group& group, const Step& step) {
  const Object parameters = Object::checked(PyObject_GetItem(group.dict(), key::params.get()));
  if (!group.is_usual() || !PyList_Check(parameters.get())) return parameters;
  Object left;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(parameters.get()); ++i) {
    const Object item = Object::borrow(PyList_GET_ITEM(parameters.get(), i));
    if (is_plain(item.get())) {
      const Tensor gradient = gradient_of(Tensor::in(item));
      if (!gradient.defined() || step(Tensor::in(item), gradient)) continue;
    }
    if (!left) left = Object::checked(PyList_New(0));
    check_status(PyList_Append(left.get(), item.get()));
  }
  return left ? left : Object::checked(PyTuple_New(0));
}

Object step_sgd(Group group, PyObject* states) {
  static DeclaredFunction declared("_sgd_update");
  const double lr = group.number(key::lr), momentum = group.number(key::momentum),
               dampening = group.number(key::dampening), decay = group.number(key::weight_decay);
  const bool nesterov = group.flag(key::nesterov), maximize = group.flag(key::maximize);
  return step_group(group, [&](const Tensor& parameter, const Tensor& gradient) {
    State state(states, parameter, momentum != 0);
    const Tensor velocity = state.tensor(key::momentum_buffer, momentum != 0);
    return state.is_complete() &&
           try_shortcut<sgd_update>(declared, parameter, gradient, velocity, lr, momentum,
                                    dampening, decay, nesterov, maximize);
  });
}

Object step_adam(Group group, PyObject* states) {
  static DeclaredFunction declared("_adam_update");
  const double lr = group.number(key::lr), beta1 = group.number(key::betas, 0),
               beta2 = group.number(key::betas, 1), eps = group.number(key::eps),
               decay = group.number(key::weight_decay);
  const bool is_decoupled = group.flag(key::decoupled_weight_decay),
             amsgrad = group.flag(key::amsgrad), maximize = group.flag(key::maximize);
  return step_group(group, [&](const Tensor& parameter, const Tensor& gradient) {
    State state(states, parameter);
    const Tensor step = state.tensor(key::step), mean = state.tensor(key::exp_avg),
                 square = state.tensor(key::exp_avg_sq),
                 largest = state.tensor(key::max_exp_avg_sq, amsgrad);
    return state.is_complete() &&
           try_shortcut<adam_update>(declared, parameter, gradient, step, mean, square, largest, lr,
                                     beta1, beta2, eps, decay, is_decoupled, maximize);
  });
}

Object step_rmsprop(Group group, PyObject* states) {
  static DeclaredFunction declared("_rmsprop_update");
  const double lr = group.number(key::lr), alpha = group.number(key::alpha),
               eps = group.number(key::eps), decay = group.number(key::weight_decay),
               momentum = group.number(key::momentum);
  const bool centered = group.flag(key::centered), maximize = group.flag(key::maximize);
  return step_group(group, [&](const Tensor& parameter, const Tensor& gradient) {
    State state(states, parameter);
    const Tensor step = state.tensor(key::step), square = state.tensor(key::square_avg),
                 velocity = state.tensor(key::momentum_buffer, momentum > 0),
                 mean = state.tensor(key::grad_avg, centered);
    return state.is_complete() &&
           try_shortcut<rmsprop_update>(declared, parameter, gradient, step, square, velocity, mean,
                                        lr, alpha, eps, decay, momentum, maximize);
  });
}

template <Object (*kStep)(Group, PyObject*)>
PyObject* step(PyObject*, PyObject* const* values, Py_ssize_t count) {
  return guarded([&] {
    RL_CHECK_TYPE(count == 2, "expected a parameter group and the optimizer's state");
    return kStep(Group(values[0]), values[1]).release();
  });
}

PyObject* clear_gradients(PyObject*, PyObject* parameters) {
  return guarded([&] {
    const Object items = Object::checked(PySequence_Fast(parameters, "expected parameters"));
    // A finaliser may shorten the list.
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.get()); ++i) {
      const Object item = Object::borrow(PySequence_Fast_GET_ITEM(items.get(), i));
      if (is_plain(item.get()) && is_ordinary(Tensor::in(item))) Tensor::in(item).impl()->grad = {};
      else check_status(PyObject_SetAttr(item.get(), key::grad.get(), Py_None));
    }
    return none().release();
  });
}

// In Python, this would double the cost of clipping a small model's gradients.
PyObject* list_gradients(PyObject*, PyObject* parameters) {
  return guarded([&] {
    const Object items = Object::checked(PySequence_Tuple(parameters));
    Object grads = Object::checked(PyList_New(0));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
      PyObject* item = PyTuple_GET_ITEM(items.get(), i);
      const Object grad = is_plain(item) && is_ordinary(Tensor::in(item))
                              ? Object::steal(wrap(gradient_of(Tensor::in(item))))
                              : Object::checked(PyObject_GetAttr(item, key::grad.get()));
      if (grad.get() != Py_None) check_status(PyList_Append(grads.get(), grad.get()));
    }
    return grads.release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_step_sgd", as_method(step<step_sgd>), METH_FASTCALL},
      {"_step_adam", as_method(step<step_adam>), METH_FASTCALL},
      {"_step_rmsprop", as_method(step<step_rmsprop>), METH_FASTCALL},
      {"_gradients", list_gradients, METH_O, "The `.grad` of each tensor that has one."},
      {"_clear_gradients", clear_gradients, METH_O, "Set `.grad` of each tensor to None."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python
