#include "python/binding/out_argument.h"

#include <string>

#include "core/geometry.h"
#include "generated/ops/copies.h"
#include "generated/ops/delivery.h"
#include "generated/ops/views.h"
#include "ops/deliver.h"

namespace rushlight::python {

const Tensor& OutArgument::as_tensor(PyObject* const& object) const {
  RL_CHECK_TYPE(is_tensor(object), operation_, "(): argument 'out' must be Tensor, not ",
                Py_TYPE(object)->tp_name);
  return Tensor::in(object);
}

std::optional<ScalarType> OutArgument::settle(std::optional<ScalarType> dtype) const {
  if (dtype) check_out_dtype(as_tensor(out_), *dtype, operation_);
  return as_tensor(out_).dtype();
}

TensorOptions OutArgument::settle(TensorOptions options) {
  factory_options_ = options;
  check_options_suit(as_tensor(out_), options, operation_);
  return options.requires_grad(false).over(as_tensor(out_).options());
}

Tensor OutArgument::widened(const Tensor& input) const {
  const Tensor& out = as_tensor(out_);
  if (is_integral(input.dtype()) || !out.is_floating_point()) return input;
  return to(input, promote_types(input.dtype(), out.dtype()));
}

void OutArgument::check_apart_from(TensorList inputs) const {
  for (const Tensor& input : inputs) {
    if (is_tensor(out_) && shares_elements(input, Tensor::in(out_))) fail_overlap(operation_);
  }
}

void OutArgument::check_dtype(const Tensor& result, const Tensor& out) const {
  if (rule_ == OutRule::Casts || rule_ == OutRule::Widens) check_cast(result, out, operation_);
  else if (rule_ != OutRule::Truth) check_out_dtype(out, result.dtype(), operation_);
  else if (out.dtype() != kByte) check_out_dtype(out, kBool, operation_);
}

void OutArgument::write(const Tensor& result, const Tensor& out) const {
  if (rule_ == OutRule::Truth) {
    deliver(to(result, out.dtype()), out, operation_);
  } else if (!factory_options_) {
    deliver(result, out, operation_);
  } else {
    const bool keeps_shape = rule_ == OutRule::Flat && out.numel() == result.numel();
    const Tensor shaped = keeps_shape ? view(result, out.sizes()) : result;
    fill_out(out, shaped.sizes(), *factory_options_, operation_, [&] { copy_(out, shaped); });
  }
}

PyObject* OutArgument::receive(PyObject* taken) const {
  const Object result = Object::steal(taken);
  if (is_tensor(taken)) {
    check_dtype(Tensor::in(result), as_tensor(out_));
    write(Tensor::in(result), as_tensor(out_));
    return Py_NewRef(out_);
  }
  RL_CHECK_TYPE(PyTuple_Check(taken), operation_, "(): the result is no tensor to write to 'out'");
  const Py_ssize_t count = PyTuple_GET_SIZE(taken);
  Object targets = Object::checked(
      PyTuple_Check(out_) || PyList_Check(out_) ? PySequence_Tuple(out_) : PyTuple_New(0));
  RL_CHECK_TYPE(PyTuple_GET_SIZE(targets.get()) == count, operation_,
                "(): argument 'out' must be a tuple of ", count, " Tensors");
  PyObject* const* parts = PySequence_Fast_ITEMS(taken);
  PyObject* const* outs = PySequence_Fast_ITEMS(targets.get());
  // A dtype that is refused leaves every one as it was.
  for (Py_ssize_t i = 0; i < count; ++i) {
    RL_CHECK_TYPE(is_tensor(parts[i]), operation_, "(): result ", i,
                  " is not a tensor to write to 'out'");
    check_dtype(Tensor::in(parts[i]), as_tensor(outs[i]));
  }
  for (Py_ssize_t i = 0; i < count; ++i) write(Tensor::in(parts[i]), Tensor::in(outs[i]));
  return call(reinterpret_cast<PyObject*>(Py_TYPE(taken)), targets.get()).release();
}

}  // namespace rushlight::python

namespace rushlight {
namespace {

python::OutRule rule_named(std::string_view name) {
  constexpr std::string_view kNames[] = {"casts", "exact", "truth", "sets_dtype", "widens", "flat"};
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (name == kNames[i]) return static_cast<python::OutRule>(i);
  }
  RL_FAIL(Value, "there is no rule '", name, "' for out=");
}

}  // namespace

Object deliver_to_out(PyObject* result, PyObject* out, std::string_view operation,
                      std::string_view rule) {
  const std::string name(operation);
  const python::OutArgument argument(out ? out : Py_None, name.c_str(), rule_named(rule));
  return Object::steal(argument.receive(Py_NewRef(result ? result : Py_None)));
}

Object deliver_from_factory(const Tensor& result, const Tensor& out, std::string_view operation,
                            std::string_view rule, TensorOptions options) {
  const std::string name(operation);
  python::OutArgument argument(out.object(), name.c_str(), rule_named(rule));
  argument.settle(options);
  return Object::steal(argument.receive(Py_NewRef(result.object())));
}

}  // namespace rushlight
