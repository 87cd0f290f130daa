#include "compile/program.h"

#include "autograd/inspection.h"
#include "core/empty.h"
#include "generated/ops/copies.h"

namespace rushlight::compile {
namespace {

// A flag that no tensor has, except for a moment here.
constexpr uint32_t kSeen = 1u << 31;

// The error that is being handled is one that the eager call will raise again, in its own words.
bool take_ordinary_error() {
  set_python_error();
  if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
  PyErr_Clear();
  return true;
}

// Replaces a tensor by one of this form over the same elements, if there is one.
RL_COLD bool restride(const Form& form, Object& slot) {
  const Tensor& tensor = Tensor::in(slot);
  if (tensor.dtype() != form.dtype || tensor.sizes() != form.sizes() ||
      (tensor.impl()->flags & Form::kFlags) != form.flags)
    return false;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (form.sizes()[d] != 1 && tensor.strides()[d] != form.strides()[d]) return false;
  }
  Tensor alias = tensor_over(tensor.storage(), form.dtype, form.sizes(), form.strides(),
                             tensor.impl()->byte_offset);
  if (!form.describes(alias)) return false;
  slot = Object::steal(alias.release());
  return true;
}

}  // namespace

const char* obstacle_to_replay() {
  if (RL_UNLIKELY(detects_anomalies)) return "anomaly detection is on";
  if (RL_UNLIKELY(saved_tensor_hook_scopes)) return "saved tensors have hooks";
  if (RL_UNLIKELY(TensorOptions::any_overrides())) return "factories have other defaults";
  return nullptr;
}

bool has_handlers() {
  const HandlerStack& stack = this_threads_handlers();
  return stack.visible > 0 || stack.has_function_mode();
}

bool has_gradient_hooks(const Tensor& tensor) {
  const TensorImpl* impl = tensor.impl();
  return impl->hooks || (impl->accumulator && impl->accumulator->hooks);
}

bool Program::admit(ArrayRef<PyObject*> given, Object* slots) const {
  bool fits = true;
  int64_t count = 0;
  for (; fits && count < given.size(); ++count) {
    PyObject* object = given[count];
    const auto [id, is_repeat, may_have_other_unit_strides] = inputs[count];
    if (RL_UNLIKELY(is_repeat)) {
      fits = slots[id].get() == object;
      continue;
    }
    const Form& form = values[id].form;
    fits = Py_TYPE(object) == reinterpret_cast<PyTypeObject*>(form.type.get());
    if (!fits) break;
    const Tensor& tensor = Tensor::in(object);
    const bool is_new = !tensor.has(kSeen);
    fits = is_new && form.describes(tensor) && !(runs_backward && has_gradient_hooks(tensor));
    tensor.impl()->flags |= kSeen;
    slots[id] = Object::borrow(object);
    if (RL_UNLIKELY(!fits) && is_new && may_have_other_unit_strides)
      fits = restride(form, slots[id]);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (slots[inputs[i].value] && !inputs[i].is_repeat)
      Tensor::in(given[i]).impl()->flags &= ~kSeen;
  }
  return fits;
}

void Program::allow_other_unit_strides() {
  for (Input& input : inputs) {
    const Form& form = values[input.value].form;
    const auto shows = [&](ValueId output) { return values[output].owner == input.value; };
    // From four dimensions, they can decide whether a result is channels-last.
    input.may_have_other_unit_strides = !is_differentiable(form.dtype) && form.sizes().size() < 4 &&
                                        std::ranges::none_of(outputs, shows);
  }
}

bool Program::run_steps(Object* slots, Undo& undo) const {
  const auto tensor_of = [slots](ValueId id) -> const Tensor& { return Tensor::in(slots[id]); };
  Modes modes;
  for (const Step& step : steps) {
    modes.enter(step.mode);
    if (RL_UNLIKELY(step.has_effects())) undo.prepare_for(step, tensor_of);
    if (RL_UNLIKELY(step.live)) {
      call(step.live.get());
      continue;
    }
    Object result = Object::steal(step.call.run(tensor_of));
    if (RL_LIKELY(!step.may_fail && step.result.kind == Pattern::kTensor)) {
      slots[step.result.value] = std::move(result);
    } else {
      const auto accept = [&](ValueId id, PyObject* object) {
        if (slots[id]) return slots[id].get() == object;
        slots[id] = Object::borrow(object);
        return is_tensor(object) &&
               (!step.may_fail || values[id].form.has_layout_of(Tensor::in(object))) &&
               (values[id].origin != Value::kFetched ||
                values[id].form.describes(Tensor::in(object)));
      };
      if (!step.result.matches(result.get(), accept)) return false;
    }
    for (ValueId id : step.dying) slots[id] = {};
  }
  return true;
}

Object Program::copy_results(const Object* slots) const {
  Object copies = Object::checked(PyList_New(0));
  const NoGradGuard no_grad;
  const auto append = [&](PyObject* value) {
    const Object copy = !value             ? none()
                        : is_tensor(value) ? Object::steal(clone(Tensor::in(value)).release())
                                           : Object::borrow(value);
    check_status(PyList_Append(copies.get(), copy.get()));
  };
  for (ValueId id : outputs) append(slots[id].get());
  for (const Input& input : inputs) {
    append(slots[input.value].get());
    append(Tensor::in(slots[input.value]).grad().object());
  }
  return copies;
}

Object Program::replay(ArrayRef<PyObject*> given, bool is_rehearsal) {
  RL_CHECK_TYPE(given.size() == std::ssize(inputs), "expected ", inputs.size(), " tensors");
  const GradState& now = grad_state();
  if (now.enabled != mode.enabled || now.inference != mode.inference ||
      get_default_dtype() != default_dtype || obstacle_to_replay() ||
      (RL_UNLIKELY(intercept_all_calls) && has_handlers())) {
    return {};
  }
  // Another thread, or the function itself, may start a replay before this one ends.
  struct Frame {
    Program& program;
    std::vector<Object> slots = std::move(program.idle_slots_);
    bool is_tidy = true;

    ~Frame() {
      for (const Input& input : program.inputs) slots[input.value] = {};
      for (ValueId id : program.outputs) slots[id] = {};
      for (ValueId id : program.plan ? program.plan->other_slots() : ArrayRef<ValueId>())
        slots[id] = {};
      if (is_tidy) program.idle_slots_ = std::move(slots);
    }
  } frame{*this};
  frame.slots.resize(values.size());
  Object* slots = frame.slots.data();
  if (!admit(given, slots)) return {};
  ++starts;
  Undo undo(is_rehearsal);
  bool has_ended = frame.is_tidy = false;
  try {
    has_ended =
        plan && plan->suits(slots) ? plan->run(values, steps, slots, undo) : run_steps(slots, undo);
  } catch (const std::exception&) {
    if (!undo.is_possible()) throw;
    if (!take_ordinary_error()) fail_with_python_error();
  }
  RL_CHECK(has_ended || undo.is_possible(), "a compiled function could neither go on nor go back");
  Object results;
  if (has_ended) {
    frame.is_tidy = true;
    results = is_rehearsal ? copy_results(slots) : Object::checked(PyTuple_New(outputs.size()));
    for (size_t i = 0; !is_rehearsal && i < outputs.size(); ++i)
      PyTuple_SET_ITEM(results.get(), i, Py_NewRef(slots[outputs[i]].get()));
  }
  if (!has_ended || is_rehearsal) undo.roll_back();
  return results;
}

int64_t Program::nbytes() const {
  return steps.size() * sizeof(Step) + values.size() * sizeof(Value) + (plan ? plan->nbytes() : 0);
}

}  // namespace rushlight::compile
