#include "transforms/calls.h"

#include <string>

#include "generated/ops/arithmetic.h"

namespace rushlight {
namespace {

// The tables of a kernel that goes through the gate by itself. They are kept for good.
struct KernelTables {
  std::string description;
  Parameter parameters[kMaxPointwiseInputs];
  Declaration declared;
  Overload overload;
};

RL_COLD const Overload* make_overload(const PointwiseOp& op) {
  static constexpr const char* kNames[] = {"a", "b", "c", "d", "e", "f", "g"};
  static_assert(std::size(kNames) == kMaxPointwiseInputs);
  KernelTables& tables = *new KernelTables{"(["};
  for (int k = 0; k < op.arity; ++k) {
    const bool is_mask = op.conditions >> k & 1;
    tables.parameters[k] = {kNames[k], ArgumentType::Operand, false,
                            is_mask ? Role::Mask : Role::Plain};
    tables.description.append("('").append(kNames[k]).append("', 'Operand', 'Operand', '");
    tables.description.append(is_mask ? "Mask'), " : "Plain'), ");
  }
  tables.description += "], {'kind': 'Elementwise', 'result': 'Tensor'})";
  tables.declared = {op.name, "kernel", tables.description.c_str(), Kind::Elementwise,
                     Declaration::kChecksDevices};
  tables.declared.kernel = &op;
  tables.overload = {tables.parameters,    op.arity, op.arity,        false,
                     (1u << op.arity) - 1, nullptr,  &tables.declared};
  return &tables.overload;
}

template <class SetRest>
RL_INLINE Tensor call_on(const Handler& self, const Overload& overload, const Tensor& input,
                         const SetRest& set_rest) {
  EditedArguments arguments;
  arguments.set(0, input);
  set_rest(arguments);
  return pass_on_for_tensor(self, overload, arguments);
}

}  // namespace

Tensor pass_on_for_tensor(const Handler& self, const Overload& overload,
                          EditedArguments& arguments) {
  const Object result = Object::steal(pass_on(self, overload, arguments.finish(overload)));
  RL_CHECK_TYPE(is_tensor(result.get()), overload.declared->name, ": a handler returned a ",
                Py_TYPE(result.get())->tp_name, " in place of a Tensor");
  return Tensor::in(result);
}

Tensor beneath::pointwise(const Handler& self, const PointwiseOp& op, const Operand* inputs) {
  uint32_t flags = 0;
  for (int k = 0; k < op.arity; ++k) flags |= inputs[k].is_tensor() ? inputs[k].impl()->flags : 0;
  if (self.stack && self.stack->visible == 0 && !(flags & TensorImpl::kSpecial))
    return rushlight::pointwise(op, inputs);
  if (!op.overload || op.overload->declared->kernel != &op) op.overload = make_overload(op);
  EditedArguments arguments;
  for (int k = 0; k < op.arity; ++k) arguments.set(k, inputs[k]);
  return pass_on_for_tensor(self, *op.overload, arguments);
}

Tensor beneath::add(const Handler& self, const Tensor& input, const Tensor& other) {
  const Operand inputs[] = {input, other};
  return beneath::pointwise(self, pointwise_ops::add, inputs);
}

Tensor beneath::expand(const Handler& self, const Tensor& input, IntArrayRef sizes) {
  static const Overload& overload = find_overload("expand");
  return call_on(self, overload, input, [&](EditedArguments& rest) { rest.set_ints(1, sizes); });
}

Tensor beneath::unsqueeze(const Handler& self, const Tensor& input, int64_t dim) {
  static const Overload& overload = find_overload("unsqueeze");
  return call_on(self, overload, input, [&](EditedArguments& rest) { rest.set_integer(1, dim); });
}

Tensor beneath::to(const Handler& self, const Tensor& input, ScalarType dtype) {
  static const Overload& overload = find_overload("to_dtype");
  return call_on(self, overload, input,
                 [&](EditedArguments& rest) { rest.set_integer(1, index_of(dtype)); });
}

Tensor beneath::view_of(const Handler& self, const Tensor& input) {
  return beneath::expand(self, input, Dims(input.sizes()));
}

Tensor beneath::zeros_like(const Handler& self, const Tensor& input) {
  static const Overload& overload = find_overload("zeros_like");
  return call_on(self, overload, input, [](EditedArguments&) {});
}

SmallVector<PyObject*, 4> parts_of(PyObject* result) {
  if (!PyTuple_Check(result)) return {result};
  return ArrayRef<PyObject*>(PySequence_Fast_ITEMS(result), PyTuple_GET_SIZE(result));
}

}  // namespace rushlight
