#include "transforms/gate.h"

#include "autograd/accumulate.h"
#include "autograd/inspection.h"
#include "core/callback.h"
#include "ops/pointwise/pointwise.h"
#include "transforms/recorder.h"

namespace rushlight {

uint32_t intercept_all_calls = 0;

namespace {

RL_NOINLINE PyObject* run_made_at_run_time(const Overload& overload, const Arguments& arguments) {
  const Declaration& declared = *overload.declared;
  if (!declared.kernel) {
    RL_CHECK(declared.function, "this operation has been collected");
    return call_with_arguments(Object::borrow(declared.function).get(), {}, overload, arguments);
  }
  Operand inputs[kMaxPointwiseInputs];
  for (int k = 0; k < overload.count; ++k) inputs[k] = arguments.operand(k);
  return pointwise(*declared.kernel, inputs).release();
}

PyObject* ask_python(Imported& function, const Overload& overload, const Arguments& arguments) {
  return call_with_arguments(function.get(), {primitive_of(overload)}, overload, arguments);
}

PyObject* run_on_resolved_inputs(const Overload& overload, const Arguments& arguments) {
  EditedArguments resolved(arguments);
  for (int i = 0; i < overload.count; ++i) {
    if (arguments.holds_tensor(overload, i)) {
      resolved.set(i, without_lazy_bits(arguments.tensor(i)));
    } else if (overload.parameters[i].type == ArgumentType::Tensors && arguments.has(i)) {
      TensorVector tensors;
      for (const Tensor& each : arguments.tensors(i)) tensors.push_back(without_lazy_bits(each));
      resolved.set_tensors(i, tensors);
    }
  }
  return run_operation(overload, resolved.finish(overload));
}

void check_call_on_meta(const Overload& overload, const Arguments& arguments) {
  const Declaration& declared = *overload.declared;
  RL_CHECK_AS(NotImplemented, declared.kind != Kind::ReadsData, declared.name,
              " needs data, and a meta tensor has none");
  // A tensor without dimensions counts as a number.
  const auto is_on_cpu = [](const Tensor& tensor) { return !tensor.is_meta() && tensor.dim() > 0; };
  if (arguments.any_tensor(overload, is_on_cpu)) fail_mixed_devices(declared.name);
}

RL_NOINLINE PyObject* run_on_special_tensors(const Overload& overload, const Arguments& arguments) {
  static Callback on_wrappers("call_on_wrappers"), writing_lazily("write_to_lazy_view");
  const Declaration& declared = *overload.declared;
  const uint32_t flags = arguments.tensor_flags();
  if (flags & (TensorImpl::kWrapper | TensorImpl::kDispatchesInPython))
    return ask_python(on_wrappers, overload, arguments);
  if (flags & TensorImpl::kMeta && !declared.has(Declaration::kChecksDevices))
    check_call_on_meta(overload, arguments);
  if (!(flags & TensorImpl::kLazyBits) || declared.has(Declaration::kHandlesLazyBits))
    return run_operation(overload, arguments);
  if (declared.has(Declaration::kMutates) ? arguments.tensor(0).has(TensorImpl::kLazyBits)
                                          : arguments.has_out(overload)) {
    return ask_python(writing_lazily, overload, arguments);
  }
  return run_on_resolved_inputs(overload, arguments);
}

}  // namespace

HandlerStack& this_threads_handlers() {
  // Never destroyed, since a thread ends without the GIL. It is small while it is empty.
  alignas(HandlerStack) static thread_local char memory[sizeof(HandlerStack)];
  static thread_local HandlerStack* stack = nullptr;
  return RL_LIKELY(stack) ? *stack : *(stack = new (memory) HandlerStack);
}

void count_interceptors(int change) {
  static int64_t interceptors = 0;
  interceptors += change;
  intercept_all_calls = interceptors > 0 ? uint32_t{TensorImpl::kOverridesFunctions} : 0;
}

void HandlerStack::enter(Handler& handler) {
  RL_CHECK(!handler.stack, "this ", Py_TYPE(&handler)->tp_name, " has already been entered");
  int64_t position = visible;
  while (position > 0 && handlers[position - 1]->rank > handler.rank) --position;
  handlers.insert(position, &handler);
  Py_INCREF(&handler);
  handler.stack = this;
  ++visible;
  count_interceptors(1);
  node_watchers += handler.sees_nodes;
}

void HandlerStack::leave(Handler& handler) {
  const int64_t position = position_of(handler);
  handlers.erase(position);
  visible -= position < visible;
  handler.stack = nullptr;
  count_interceptors(-1);
  node_watchers -= handler.sees_nodes;
  Py_DECREF(&handler);
}

int64_t HandlerStack::position_of(const Handler& handler) const {
  for (int64_t position = handlers.size() - 1; position >= 0; --position) {
    if (handlers[position] == &handler) return position;
  }
  RL_FAIL(Runtime, "this thread has not entered this ", Py_TYPE(&handler)->tp_name);
}

PyObject* run_operation(const Overload& overload, const Arguments& arguments) {
  if (RL_UNLIKELY(!overload.invoke)) return run_made_at_run_time(overload, arguments);
  return overload.invoke(arguments);
}

PyObject* run_beneath_handlers(const Overload& overload, const Arguments& arguments) {
  if (RL_UNLIKELY(overload.declared->has(Declaration::kCallsBack))) {
    // Observers let such a call go by, but a tape, which is beneath them all, must see it.
    HandlerStack& stack = this_threads_handlers();
    if (stack.visible > 0 && stack.handlers[0]->handle == record_call) {
      const VisibleHandlers beneath(stack, 0);
      return record_call(*stack.handlers[0], overload, arguments);
    }
  }
  constexpr uint32_t kUnusual = TensorImpl::kSpecial & ~TensorImpl::kOverridesFunctions;
  if (RL_UNLIKELY(arguments.tensor_flags() & kUnusual))
    return run_on_special_tensors(overload, arguments);
  return run_operation(overload, arguments);
}

PyObject* apply_rule(Handler& self, const Overload& overload, const Arguments& arguments) {
  PyObject* primitive = primitive_of(overload);
  const Object rules = self.rules;
  const Object rule = rules ? Object::checked(PyObject_GetItem(rules.get(), primitive)) : none();
  if (rule.get() == Py_None) return pass_on(self, overload, arguments);
  return call_with_arguments(rule.get(), {&self.header, primitive}, overload, arguments);
}

}  // namespace rushlight
