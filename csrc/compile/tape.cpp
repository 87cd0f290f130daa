#include "compile/tape.h"

#include "autograd/inspection.h"
#include "ops/random/generator.h"
#include "transforms/recorder.h"

namespace rushlight::compile {
namespace {

constexpr int64_t kMostSteps = 1 << 16;
// Copying more than this before a write would cost more than a replay saves.
constexpr int64_t kMostBytesToUndo = 1 << 18;

bool is(const Overload& overload, const Overload& other) {
  return overload.declared == other.declared;
}

bool runs_engine(const Overload& overload) {
  return overload.invoke && overload.declared->has(Declaration::kCallsBack);
}

// Whether the elements can make it raise, or decide a number or a shape that it gives.
bool may_fail(const Overload& overload, const Arguments& arguments, const Step& step) {
  static const Overload &get_grad = find_overload("get_grad"),
                        &reaches = find_overload("reaches_leaf");
  const Declaration& declared = *overload.declared;
  if (declared.function || declared.kind == Kind::ReadsData) return true;
  if (declared.kind == Kind::Graph) return is(overload, get_grad) || is(overload, reaches);
  if (declared.kind == Kind::Factory)
    return !step.read.empty() && overload.parameters[0].type != ArgumentType::Tensor;
  if (declared.kind == Kind::Random) return !step.read.empty();
  if (step.result.kind == Pattern::kConstant && step.result.constant.get() != Py_None) return true;
  const bool is_elementwise = declared.kind == Kind::Elementwise;
  const bool is_plain = is_elementwise || declared.linear || declared.kind == Kind::Along;
  if (declared.has(Declaration::kView) || (declared.linear && step.read.size() == 1)) return false;
  // Integers may be indices or divisors, and a mask may select.
  return !is_plain || arguments.any_tensor(overload, [&](const Tensor& tensor) {
    return !is_differentiable(tensor.dtype()) && !(is_elementwise && tensor.dtype() == kBool);
  });
}

// A bit for each parameter that the declaration names in `writes`.
uint32_t parameters_written_by(const Overload& overload) {
  static Interned name("written_places");
  if (overload.declared->kind != Kind::Opaque) return 0;
  const Object places = Object::checked(PyObject_GetAttr(primitive_of(overload), name.get()));
  uint32_t bits = 0;
  for (Py_ssize_t i = 0; i < PyTuple_Size(places.get()); ++i)
    bits |= 1u << PyLong_AsLong(PyTuple_GET_ITEM(places.get(), i));
  return bits;
}

// The nodes behind `node` that are newer than `since`.
void find_nodes(Node* node, uint64_t since, NodePath& path, std::vector<MadeNode>& found) {
  if (!node || node->sequence < since || node->flags & Node::kAccumulates) return;
  for (const MadeNode& earlier : found) {
    if (earlier.node == node) return;
  }
  found.push_back({node, path});
  for (int64_t i = 0; i < node->edges.size(); ++i) {
    path.push_back(i);
    find_nodes(node->edges[i].node.get(), since, path, found);
    path.pop_back();
  }
}

class InsideCall {
 public:
  explicit InsideCall(bool& flag) : flag_(flag), previous_(std::exchange(flag, true)) {}
  ~InsideCall() { flag_ = previous_; }

 private:
  bool& flag_;
  bool previous_;
};

}  // namespace

// What shows, after a call, which of its arguments it changed.
struct Tape::Before {
  struct Argument {
    Tensor tensor, grad;
    uint32_t version, flags;
  };

  std::vector<Argument> arguments;
  uint64_t first_node;
};

Tape::Tape()
    : outline_(std::in_place, values_),
      mode_(grad_state()),
      default_dtype_(get_default_dtype()),
      first_node_(next_sequence_number()) {}

void Tape::refuse(Handler& handler, const std::string& reason) {
  if (!reason_.empty()) return;
  reason_ = reason;
  outline_.reset();
  values_.drop_all_tensors();
  static Interned refused("refused");
  if (!PyObject_HasAttr(&handler.header, refused.get())) return;
  const InsideCall inside(is_inside_call_);
  Object::checked(PyObject_CallMethodNoArgs(&handler.header, refused.get()));
}

template <class Tell>
void Tape::tell_outline(const Tell& tell) {
  try {
    if (outline_) tell(*outline_);
  } catch (const Refusal& refusal) {
    reason_without_plan_ = refusal.reason;
    outline_.reset();
  }
}

void Tape::check_settings() const {
  if (get_default_dtype() != default_dtype_) throw Refusal{"it changes the default dtype"};
  if (const char* obstacle = obstacle_to_replay()) throw Refusal{obstacle};
  if (std::ssize(steps_) >= kMostSteps) throw Refusal{"it makes too many calls"};
}

void Tape::begin_step(const Overload& overload, const Arguments& arguments) {
  static const Overload &apply = find_overload("apply_bound"), &numpy = find_overload("to_numpy");
  const Declaration& declared = *overload.declared;
  check_settings();
  if (is(overload, apply)) throw Refusal{"it applies a custom Function"};
  if (is(overload, numpy) ||
      (declared.kind == Kind::Memory && !declared.has(Declaration::kMutates)))
    throw Refusal{std::string(declared.name) + " exposes a tensor's memory"};
  static Interned is_ours("is_ours");
  if (declared.function && !PyObject_HasAttr(declared.primitive, is_ours.get()))
    throw Refusal{std::string("it calls the custom operator ") + declared.name};
  values_.drop_dead_tensors();
  Step step;
  step.mode = grad_state();
  step.call = StoredCall(overload, arguments, [&](const Tensor& tensor) {
    ValueId id = values_.find(tensor);
    if (id == kNoValue) id = values_.add(tensor, Value::kInput);
    if (values_[id].origin == Value::kMade && !values_[id].is_bound)
      throw Refusal{"it uses a gradient that a hook was given"};
    step.read.push_back(id);
    return id;
  });
  steps_.push_back(std::move(step));
}

PyObject* Tape::record(Handler& handler, const Overload& overload, const Arguments& arguments) {
  const Declaration& declared = *overload.declared;
  if (declared.function && declared.kind == Kind::Graph && handler.stack) {
    // The transforms' own steps only make calls, and those are what count.
    const VisibleHandlers shown(*handler.stack, 1);
    return run_operation(overload, arguments);
  }
  Before before;
  try {
    const InsideCall inside(is_inside_call_);
    if (reason_.empty()) begin_step(overload, arguments);
  } catch (const Refusal& refusal) {
    refuse(handler, refusal.reason);
  }
  if (!reason_.empty()) return run_beneath_handlers(overload, arguments);
  for (ValueId id : steps_.back().read) {
    const Tensor& tensor = values_.tensor(id);
    before.arguments.push_back(
        {tensor, tensor.grad(), tensor.storage()->version, tensor.impl()->flags});
  }
  Object result;
  try {
    const InsideCall inside(is_inside_call_);
    const ObservePasses observing(runs_engine(overload) ? this : nullptr);
    products_.clear();
    const NoteProducts noting(products_);
    before.first_node = next_sequence_number();
    result = Object::steal(run_beneath_handlers(overload, arguments));
  } catch (const std::exception&) {
    reason_ = std::string(declared.name) + " raised an error";
    throw;
  }
  try {
    const InsideCall inside(is_inside_call_);
    if (!reason_in_pass_.empty()) throw Refusal{reason_in_pass_};
    if (reason_.empty()) end_step(overload, arguments, before, result.get());
  } catch (const Refusal& refusal) {
    refuse(handler, refusal.reason);
  }
  return result.release();
}

ValueId Tape::number_result(const Tensor& tensor, Step& step) {
  static const Declaration* const get_grad = find_overload("get_grad").declared;
  ValueId id = values_.find(tensor);
  if (id == kNoValue) {
    ValueId source = kNoValue;
    for (ArrayRef<ValueId> others : {ArrayRef<ValueId>(step.read), ArrayRef<ValueId>(step.bound)}) {
      for (ValueId other : others) {
        if (source == kNoValue && values_.tensor(other).storage().get() == tensor.storage().get())
          source = other;
      }
    }
    const bool is_fetched = &step.call.declared() == get_grad && values_.is_shared(step.read[0]);
    id = values_.add(tensor, is_fetched ? Value::kFetched : Value::kMade,
                     is_fetched ? kNoValue : source);
  }
  if (values_[id].origin != Value::kInput && !std::exchange(values_[id].is_bound, true))
    step.bound.push_back(id);
  return id;
}

void Tape::find_effects(const Overload& overload, const Arguments& arguments, const Before& before,
                        Effects& effects) {
  const Declaration& declared = *overload.declared;
  Step& step = steps_.back();
  const auto note_written = [&](const Tensor& tensor) {
    if (const ValueId id = values_.find(tensor); !contains(effects.written, id))
      effects.written.push_back(id);
    return false;
  };
  const uint32_t also_written = parameters_written_by(overload);
  for (int i = 0; i < overload.count; ++i) {
    if (!arguments.has(i)) continue;
    const Parameter& parameter = overload.parameters[i];
    const bool is_target =
        parameter.role == Role::Out || also_written >> i & 1 ||
        (i == 0 && declared.has(Declaration::kMutates) && declared.kind != Kind::Graph);
    if (is_target && arguments.holds_tensor(overload, i)) {
      note_written(arguments.tensor(i));
    } else if (is_target && parameter.type == ArgumentType::Tensors) {
      std::ranges::for_each(arguments.tensors(i), note_written);
    } else if (is_target && parameter.type >= ArgumentType::Object) {
      any_leaf(arguments.object(i),
               [&](PyObject* leaf) { return is_tensor(leaf) && note_written(Tensor::in(leaf)); });
    }
    if (parameter.type == ArgumentType::Generator) step.generator = arguments.generator(i);
  }
  if (declared.kind == Kind::Random && !step.generator) step.generator = default_generator;
  const bool is_declared = !effects.written.empty();
  for (int64_t i = 0; i < step.read.size(); ++i) {
    const ValueId id = step.read[i];
    const auto& [tensor, grad, version, flags] = before.arguments[i];
    if (!is_declared && tensor.storage()->version != version) note_written(tensor);
    const bool sets_grad = declared.kind == Kind::Graph &&
                           std::string_view(declared.identifier) == "set_grad" && i == 0;
    if (sets_grad || !tensor.grad().is_same(grad) ||
        (tensor.impl()->flags ^ flags) & TensorImpl::kRequiresGrad)
      effects.regraded.push_back(id);
    effects.changes_form |= !values_[id].form.has_layout_of(tensor);
    if (values_[id].origin == Value::kMade) continue;
    if (!values_[id].form.has_layout_of(tensor) ||
        !tensor.impl()->grad_fn != values_[id].form.is_leaf ||
        (tensor.impl()->flags ^ flags) & TensorImpl::kRetainsGrad) {
      throw Refusal{std::string(declared.name) +
                    " changes the shape or history of a tensor from outside"};
    }
  }
}

void Tape::end_step(const Overload& overload, const Arguments& arguments, const Before& before,
                    PyObject* result) {
  static const Overload& set_data = find_overload("set_data");
  const Declaration& declared = *overload.declared;
  Step& step = steps_.back();
  Effects effects;
  effects.products = std::move(products_);
  step.result = Pattern::of(result, [&](const Tensor& tensor) {
    effects.results.push_back(number_result(tensor, step));
    return effects.results.back();
  });
  for (int64_t i = 0; i < std::ssize(effects.results) && !runs_engine(overload); ++i) {
    NodePath path{static_cast<int32_t>(i)};
    find_nodes(values_.tensor(effects.results[i]).impl()->grad_fn.get(), before.first_node, path,
               effects.nodes);
  }
  find_effects(overload, arguments, before, effects);
  const bool repoints = declared.kind == Kind::Memory || is(overload, set_data);
  effects.changes_form |= repoints;
  for (int64_t i = 0; i < step.read.size(); ++i) {
    const Tensor& tensor = before.arguments[i].tensor;
    effects.took_gradients.push_back(before.arguments[i].flags & TensorImpl::kRequiresGrad ||
                                     (tensor.base().defined() && tensor.base().requires_grad()));
    const bool is_written = contains(effects.written, step.read[i]);
    if (is_written && tensor.requires_grad() && is_grad_enabled()) effects.rewrites_history = true;
    if (!values_.is_shared(step.read[i])) continue;
    const bool is_own_view = values_[step.read[i]].origin == Value::kMade;
    if ((repoints && (i > 0 || !is_own_view || is(overload, set_data))) ||
        (is_written && effects.rewrites_history))
      throw Refusal{std::string(declared.name) +
                    " changes the shape or history of a tensor from outside"};
    if (!is_own_view && tensor.impl()->grad_fn && (is_grad_enabled() || runs_engine(overload)) &&
        !declared.has(Declaration::kDetaches)) {
      extends_a_graph_ = true;
    }
  }
  for (ValueId id : effects.written) {
    if (values_.is_shared(id) && !repoints) step.written.push_back(id);
  }
  for (ValueId id : effects.regraded) {
    if (values_[id].origin != Value::kMade) step.regraded.push_back(id);
  }
  has_pass_ |= runs_engine(overload);
  step.may_fail = may_fail(overload, arguments, step);
  if (PyFloat_CheckExact(result))
    floats_read_.emplace_back(Object::borrow(result), steps_.size() - 1);
  tell_outline([&](Outline& outline) {
    outline.add_call(steps_.size() - 1, step, overload, arguments, effects);
  });
}

void Tape::begin_live(Handler& handler, PyObject* function, PyObject* snapshot) {
  HandlerStack& stack = this_threads_handlers();
  if (stack.handlers.size() != 1 || stack.visible != 1 || stack.handlers[0] != &handler ||
      stack.has_function_mode()) {
    refuse(handler, "an optimizer steps under a mode or a transform");
  }
  if (!reason_.empty()) return;
  Step step;
  step.mode = grad_state();
  step.live = Object::borrow(function);
  step.snapshot = Object::borrow(snapshot);
  step.result.constant = none();
  steps_.push_back(std::move(step));
  tell_outline([&](Outline& outline) { outline.add_live(steps_.size() - 1); });
  is_live_ = is_inside_call_ = true;
  stack.visible = 0;
}

void Tape::end_live(Handler& handler) {
  if (!std::exchange(is_live_, false)) return;
  is_inside_call_ = false;
  if (handler.stack) handler.stack->visible = handler.stack->handlers.size();
}

void Tape::ran(const Backward& backward, const Tensor* results) {
  if (backward.node().sequence < first_node_)
    reason_in_pass_ = "backward goes on through a graph from outside";
  tell_outline([&](Outline& outline) { outline.add_node(backward, results, products_); });
  products_.clear();
}

void Tape::conformed(const Tensor& gradient, const Tensor& result) {
  tell_outline([&](Outline& outline) { outline.add_conform(gradient, result); });
}

void Tape::added(const Tensor& total, const Tensor& gradient, const Tensor& sum) {
  tell_outline([&](Outline& outline) { outline.add_sum(total, gradient, sum); });
}

void Tape::accumulated(const Tensor& leaf, const Tensor& previous, const Tensor& gradient) {
  if (!reason_.empty()) return;
  const ValueId id = values_.find(leaf);
  if (id == kNoValue) reason_in_pass_ = "backward goes on through a graph from outside";
  if (id == kNoValue) return;
  if (values_[id].origin != Value::kMade) steps_.back().regraded.push_back(id);
  tell_outline([&](Outline& outline) {
    outline.add_accumulation(steps_.size() - 1, id, previous, gradient);
  });
}

bool Tape::has_made(const Tensor& tensor) const {
  const ValueId id = values_.find(tensor);
  return id != kNoValue && values_[id].origin != Value::kInput;
}

ValueId Tape::number_output(PyObject* output) {
  if (is_tensor(output)) {
    const ValueId id = values_.find(Tensor::in(output));
    if (id != kNoValue && (values_[id].is_bound || values_[id].origin == Value::kInput)) return id;
  }
  for (const auto& [number, place] : floats_read_) {
    if (number.get() != output) continue;
    Step& step = steps_[place];
    if (step.result.kind == Pattern::kConstant) {
      step.result = {Pattern::kTensor, values_.add_number()};
      step.bound.push_back(step.result.value);
      step.may_fail = false;
    }
    return step.result.value;
  }
  throw Refusal{"it returns something that no operation made"};
}

std::unique_ptr<Program> Tape::make_program(ArrayRef<PyObject*> inputs,
                                            ArrayRef<PyObject*> outputs) {
  check_settings();
  if (grad_state().enabled != mode_.enabled || grad_state().inference != mode_.inference)
    throw Refusal{"it leaves another grad mode than it found"};
  if (has_pass_ && extends_a_graph_)
    throw Refusal{"backward meets a tensor whose history is from outside"};
  auto program = std::make_unique<Program>();
  for (PyObject* object : inputs) {
    RL_CHECK_TYPE(is_tensor(object), "the inputs of a tape are tensors");
    ValueId id = values_.find(Tensor::in(object));
    if (id == kNoValue) id = values_.add(Tensor::in(object), Value::kInput);
    if (values_[id].origin != Value::kInput) throw Refusal{"it keeps a tensor that it made"};
    if (has_pass_ && has_gradient_hooks(Tensor::in(object))) throw Refusal{"backward runs a hook"};
    program->inputs.push_back({id, std::exchange(values_[id].is_bound, true)});
  }
  for (PyObject* object : outputs) program->outputs.push_back(number_output(object));
  for (ValueId id = 0; id < values_.size(); ++id) {
    if (values_[id].origin == Value::kInput && !values_[id].is_bound)
      throw Refusal{
          "it uses a tensor that comes from neither an argument nor a name that it reads"};
  }
  std::vector<bool> is_needed(values_.size());
  for (ValueId id : program->outputs) is_needed[id] = true;
  bool may_fail_later = false;
  for (int64_t i = steps_.size() - 1; i >= 0; --i) {
    Step& step = steps_[i];
    // One that writes and then gives another answer has to be undone too.
    step.is_undone = may_fail_later ||
                     (step.may_fail && step.result.kind == Pattern::kConstant &&
                      step.result.constant.get() != Py_None) ||
                     (step.may_fail && step.generator);
    may_fail_later |= step.may_fail;
    for (ValueId id : step.written) {
      const Form& form = values_[id].form;
      if (step.is_undone && form.numel() * element_size(form.dtype) > kMostBytesToUndo)
        throw Refusal{"an operation that may fail comes after a write to a large tensor"};
    }
    const auto note_use = [&](ValueId id) {
      if (!is_needed[id] && values_[id].origin != Value::kInput) step.dying.push_back(id);
      is_needed[id] = true;
    };
    if (step.result.kind == Pattern::kTensor) note_use(step.result.value);
    for (const Pattern& part : step.result.items) {
      if (part.kind == Pattern::kTensor) note_use(part.value);
    }
    std::ranges::for_each(step.read, note_use);
  }
  program->mode = mode_;
  program->default_dtype = default_dtype_;
  program->runs_backward = has_pass_;
  tell_outline([&](Outline& outline) { program->plan = outline.finish(steps_, program->outputs); });
  program->reason_without_plan = reason_without_plan_;
  values_.drop_all_tensors();
  program->values = std::move(values_);
  program->steps = std::move(steps_);
  return program;
}

std::unique_ptr<Program> Tape::finish(Handler& handler, ArrayRef<PyObject*> inputs,
                                      ArrayRef<PyObject*> outputs) {
  try {
    if (!reason_.empty()) return nullptr;
    auto program = make_program(inputs, outputs);
    outline_.reset();
    reason_ = "the tape has been finished";
    return program;
  } catch (const Refusal& refusal) {
    refuse(handler, refusal.reason);
    return nullptr;
  }
}

}  // namespace rushlight::compile

PyObject* rushlight::record_call(Handler& self, const Overload& overload,
                                 const Arguments& arguments) {
  return reinterpret_cast<compile::TapeObject&>(self).tape->record(self, overload, arguments);
}
