// Steps a whole parameter group in one call. Each function returns the parameters that it leaves
// to the general path in optim/: those without state yet, or of a rare dtype, layout or class.
#include "kernels/optimizers.h"

#include <cmath>

#include "autograd/record.h"
#include "core/parallel.h"
#include "python/binding/operation.h"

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
  kernels::GradientRule gradient_rule() { return {flag(key::maximize), number(key::weight_decay)}; }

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

// A tensor whose `.grad` is the field, and whose operations nothing intercepts.
bool is_plain(PyObject* object) {
  if (!is_tensor(object) || !is_ordinary(Tensor::in(object))) return false;
  PyObject* descriptor = _PyType_Lookup(Py_TYPE(object), key::grad.get());
  return descriptor && Py_IS_TYPE(descriptor, &PyGetSetDescr_Type);
}

bool is_float_array(const Tensor& tensor) {
  return (tensor.dtype() == ScalarType::Float || tensor.dtype() == ScalarType::Double) &&
         is_ordinary(tensor) &&
         !(tensor.storage()->flags & (StorageImpl::kReadOnly | StorageImpl::kInference));
}

bool lines_up(const Tensor& tensor, const Tensor& parameter) {
  return tensor.defined() && is_float_array(tensor) && tensor.dtype() == parameter.dtype() &&
         tensor.sizes() == parameter.sizes() &&
         (parameter.is_contiguous() ? tensor.is_contiguous()
                                    : tensor.strides() == parameter.strides());
}

Tensor find_tensor(PyObject* state, Interned& name) {
  PyObject* value = find(state, name.get());
  return value && is_tensor(value) ? Tensor::borrow(value) : Tensor();
}

template <class T>
double increment(const Tensor& counter) {
  return ++*reinterpret_cast<T*>(counter.unchecked_bytes());
}

// Which entries of a parameter's state a rule uses.
struct StateKeys {
  Interned* arrays[3];
  bool counts_steps;
};

// `prepare(step)` returns the kernel for that step. False if the parameter is left alone.
template <class Prepare>
bool step_parameter(const Tensor& parameter, PyObject* states, const StateKeys& keys,
                    Prepare& prepare) {
  const bool has_state = keys.counts_steps || keys.arrays[0];
  const Object state = Object::borrow(has_state ? find(states, parameter.object()) : nullptr);
  const Tensor counter = keys.counts_steps ? find_tensor(state.get(), key::step) : Tensor();
  Tensor kept[3];
  for (int i = 0; i < 3; ++i) {
    if (keys.arrays[i]) kept[i] = find_tensor(state.get(), *keys.arrays[i]);
  }
  // From here to the kernel no Python runs, so what is checked stays true.
  const Tensor gradient = parameter.grad();
  if (!is_float_array(parameter) || !parameter.is_non_overlapping_and_dense() ||
      !lines_up(gradient, parameter) ||
      (keys.counts_steps &&
       !(counter.defined() && is_float_array(counter) && counter.numel() == 1)))
    return false;
  kernels::StepArrays arrays{
      parameter.bytes(), gradient.bytes(), {}, parameter.dtype() == ScalarType::Double};
  for (int i = 0; i < 3; ++i) {
    if (!keys.arrays[i]) continue;
    if (!lines_up(kept[i], parameter)) return false;
    arrays.state[i] = kept[i].bytes();
  }
  double step = 0;
  if (keys.counts_steps) {
    step = counter.dtype() == ScalarType::Float ? increment<float>(counter)
                                                : increment<double>(counter);
  }
  const auto kernel = prepare(step);
  parallel_for(0, parameter.numel(), kGrainSize,
               [&](int64_t first, int64_t last) { kernel(arrays, first, last); });
  bump_version(parameter);
  for (const Tensor& written : kept) {
    if (written.defined()) bump_version(written);
  }
  return true;
}

template <class Prepare>
Object step_group(const Group& group, PyObject* states, StateKeys keys, Prepare prepare) {
  const Object parameters = Object::checked(PyObject_GetItem(group.dict(), key::params.get()));
  if (!group.is_usual() || !PyList_Check(parameters.get())) return parameters;
  Object left;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(parameters.get()); ++i) {
    const Object item = Object::borrow(PyList_GET_ITEM(parameters.get(), i));
    const Tensor& parameter = Tensor::in(item);
    if (is_plain(item.get()) &&
        (!parameter.grad().defined() || step_parameter(parameter, states, keys, prepare)))
      continue;
    if (!left) left = Object::checked(PyList_New(0));
    check_status(PyList_Append(left.get(), item.get()));
  }
  return left ? left : Object::checked(PyTuple_New(0));
}

Object step_sgd(Group group, PyObject* states) {
  const kernels::SgdRule rule{group.gradient_rule(), group.number(key::lr),
                              group.number(key::momentum), group.number(key::dampening),
                              group.flag(key::nesterov)};
  const StateKeys keys{{rule.momentum != 0 ? &key::momentum_buffer : nullptr}, false};
  return step_group(group, states, keys, [&](double) {
    return [&](const auto&... range) { kernels::sgd_step(rule, range...); };
  });
}

Object step_adam(Group group, PyObject* states) {
  kernels::AdamRule rule{group.gradient_rule(), group.number(key::betas, 0),
                         group.number(key::betas, 1), group.number(key::eps), 1};
  const double lr = group.number(key::lr);
  if (group.flag(key::decoupled_weight_decay))
    rule.shrinkage = 1 - lr * std::exchange(rule.weight_decay, 0);
  const StateKeys keys{
      {&key::exp_avg, &key::exp_avg_sq, group.flag(key::amsgrad) ? &key::max_exp_avg_sq : nullptr},
      true};
  double corrected_step = NAN;
  return step_group(group, states, keys, [&](double step) {
    if (std::exchange(corrected_step, step) != step) {
      rule.step_size = lr / (1 - std::pow(rule.beta1, step));
      rule.second_correction = std::sqrt(1 - std::pow(rule.beta2, step));
    }
    return [&](const auto&... range) { kernels::adam_step(rule, range...); };
  });
}

Object step_rmsprop(Group group, PyObject* states) {
  const kernels::RmspropRule rule{group.gradient_rule(), group.number(key::lr),
                                  group.number(key::alpha), group.number(key::eps),
                                  group.number(key::momentum)};
  const StateKeys keys{{&key::square_avg, rule.momentum > 0 ? &key::momentum_buffer : nullptr,
                        group.flag(key::centered) ? &key::grad_avg : nullptr},
                       true};
  return step_group(group, states, keys, [&](double) {
    return [&](const auto&... range) { kernels::rmsprop_step(rule, range...); };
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
      if (is_plain(item.get())) Tensor::in(item).impl()->grad = {};
      else check_status(PyObject_SetAttr(item.get(), key::grad.get(), Py_None));
    }
    return none().release();
  });
}

const Registration kRegistration([](PyObject* module) {
  static PyMethodDef functions[] = {
      {"_step_sgd", as_method(step<step_sgd>), METH_FASTCALL},
      {"_step_adam", as_method(step<step_adam>), METH_FASTCALL},
      {"_step_rmsprop", as_method(step<step_rmsprop>), METH_FASTCALL},
      {"_clear_gradients", clear_gradients, METH_O, "Set `.grad` of each tensor to None."},
      {}};
  check_status(PyModule_AddFunctions(module, functions));
});

}  // namespace
}  // namespace rushlight::python
