#include "compile/plan.h"

#include "autograd/accumulate.h"
#include "autograd/record.h"
#include "core/empty.h"

namespace rushlight::compile {
namespace {

// Stands for a graph whose saved tensors are gone.
void give_spent_history(const Tensor& tensor, const char* name) {
  Ref<Node> node = make_node(name);
  node->sequence = next_sequence_number();
  node->flags |= Node::kReleased | Node::kRunsWithoutGradients;
  node->outputs.push_back({tensor.sizes(), tensor.dtype()});
  node->apply = [](void*, Backward& backward) { backward.saved(0); };
  tensor.impl()->track();
  tensor.impl()->flags |= TensorImpl::kRequiresGrad;
  tensor.impl()->output_index = 0;
  tensor.impl()->grad_fn = std::move(node);
}

}  // namespace

bool Plan::keep_nodes(const Action& action, PyObject* result) {
  SmallVector<const TensorImpl*, 4> parts;
  any_leaf(result, [&](PyObject* leaf) {
    if (is_tensor(leaf)) parts.push_back(Tensor::in(leaf).impl());
    return false;
  });
  for (const auto& [place, path] : action.nodes) {
    Node* node = parts[path[0]]->grad_fn.get();
    for (int64_t i = 1; node && i < path.size(); ++i)
      node = path[i] < node->edges.size() ? node->edges[path[i]].node.get() : nullptr;
    if (!node || !node->apply) return !(is_broken_ = true);
    nodes_[place] = Ref<Node>::borrow(node);
  }
  return true;
}

class Plan::Runner {
 public:
  Runner(Plan& plan, const Values& values, const std::vector<Step>& steps, Object* slots,
         Undo& undo)
      : plan_(plan), values_(values), steps_(steps), slots_(slots), undo_(undo) {
    plan.is_running_ = true;
    // Pinned, since another thread may run while a kernel does.
    for (const Input& input : plan.inputs_) {
      const Tensor& tensor = Tensor::in(slots[input.value]);
      pinned_.push_back(tensor.storage());
      ++tensor.storage()->exports;
      bind(buffer_of(input.value), tensor.unchecked_bytes());
    }
  }

  ~Runner() {
    for (const Storage& storage : pinned_) --storage->exports;
    if (!has_ended_) {
      for (Buffer& buffer : plan_.buffers_) buffer.held = {};
      for (const Instruction& instruction : plan_.instructions_) {
        if (instruction.kind == Instruction::kReleaseNode) plan_.nodes_[instruction.first] = {};
      }
    }
    plan_.is_running_ = false;
  }

  bool run() {
    for (const auto [kind, first, count] : plan_.instructions_) {
      switch (kind) {
        case Instruction::kDirect: run_directs(plan_.directs_.data() + first, count); break;
        case Instruction::kFused: plan_.runs_[first].run(); break;
        case Instruction::kTask:
          if (!run_task(plan_.tasks_[first])) return false;
          break;
        case Instruction::kAllocate: allocate_for(first); break;
        case Instruction::kRelease: plan_.buffers_[first].held = {}; break;
        case Instruction::kReleaseNode: plan_.nodes_[first] = {}; break;
        case Instruction::kEffects: prepare_for(steps_[first], count); break;
      }
    }
    make_outputs();
    return has_ended_ = true;
  }

 private:
  // The interpreter: the arena is its registers, and one-element operations are most of its work.
  RL_NOINLINE static void run_directs(const Direct* direct, int32_t count) {
    for (const Direct* end = direct + count; direct != end; ++direct)
      direct->kernel(direct->output, direct->inputs, direct->repeated, direct->count);
  }

  Buffer& buffer_of(ValueId owner) const { return plan_.buffers_[plan_.buffer_numbers_[owner]]; }

  static void bind(const Buffer& buffer, char* data) {
    for (const auto& [pointer, offset] : buffer.users) *pointer = data + offset;
  }

  void allocate_for(ValueId owner) {
    const Value& value = values_[owner];
    Buffer& buffer = buffer_of(owner);
    const Form& form = value.form;
    buffer.held = value.offset == 0 && form.span() == value.nbytes
                      ? allocate_strided(form.sizes(), form.strides(), form.dtype)
                      : tensor_over(Storage::allocate(value.nbytes), form.dtype, form.sizes(),
                                    form.strides(), value.offset);
    bind(buffer, buffer.held.storage()->data);
  }

  // A real tensor over the memory of a value that is, or is a view of, an input or an output.
  Tensor tensor_for(ValueId id) const {
    if (slots_[id]) return Tensor::in(slots_[id]);
    const Value& value = values_[id];
    const bool is_made = values_[value.owner].origin == Value::kMade;
    const Tensor& whole = is_made ? buffer_of(value.owner).held : Tensor::in(slots_[value.owner]);
    Tensor part =
        tensor_over(whole.storage(), value.form.dtype, value.form.sizes(), value.form.strides(),
                    value.offset + (is_made ? 0 : whole.impl()->byte_offset));
    part.impl()->flags |= value.form.flags & (TensorImpl::kLazyBits | TensorImpl::kUnversioned);
    return part;
  }

  void prepare_for(const Step& step, bool is_kernel) {
    undo_.prepare_for(step, [&](ValueId id) { return tensor_for(id); });
    // An operation gives a new version only to a real tensor.
    for (ValueId id : step.written) {
      if ((is_kernel || values_[id].origin == Value::kMade) &&
          !(values_[id].form.flags & TensorImpl::kUnversioned))
        ++Tensor::in(slots_[values_[id].owner]).storage()->version;
    }
  }

  // Takes a result that an operation has allocated as the memory of its value.
  RL_INLINE bool adopt(ValueId id, const Tensor& tensor) {
    const Value& value = values_[id];
    if (RL_UNLIKELY(!tensor.defined() || !value.form.has_layout_of(tensor))) return false;
    const StorageImpl* storage = tensor.storage().get();
    if (RL_UNLIKELY(value.origin == Value::kFetched)) {
      slots_[id] = Object::borrow(tensor.object());
      pinned_.push_back(tensor.storage());
      ++tensor.storage()->exports;
      bind(buffer_of(id), tensor.unchecked_bytes());
      return value.form.describes(tensor);
    }
    // It gave a view of planned memory, or lays its result out otherwise than it did.
    if (RL_UNLIKELY(storage->flags & StorageImpl::kForeign || storage->nbytes < value.nbytes ||
                    tensor.impl()->byte_offset != value.offset)) {
      plan_.is_broken_ = true;
      return false;
    }
    if (value.owner != id) return true;
    Buffer& buffer = buffer_of(id);
    buffer.held = tensor;
    bind(buffer, storage->data);
    return true;
  }

  RL_INLINE const Tensor& argument(const Task& task, int64_t index) const {
    const Tensor& shell = task.shells[index];
    return shell.defined() ? shell : Tensor::in(slots_[task.action.inputs[index].value]);
  }

  bool run_call(Task& task) {
    const Action& action = task.action;
    const Step& step = steps_[action.step];
    modes_.enter({action.records, step.mode.inference});
    int64_t next = 0;
    const Object result = Object::steal(step.call.run([&](ValueId id) -> const Tensor& {
      // They are asked for in about the order in which they were read.
      while (action.inputs[next].value != id) next = next + 1 < action.inputs.size() ? next + 1 : 0;
      return argument(task, next);
    }));
    const auto accept = [&](ValueId id, PyObject* object) {
      if (RL_UNLIKELY(values_[id].form.dtype == ScalarType::Undefined)) {
        slots_[id] = Object::borrow(object);
        return true;
      }
      if (!is_tensor(object)) return false;
      if (action.is_view || !contains(step.bound, id))
        return !slots_[id] || action.records || slots_[id].get() == object;
      return adopt(id, Tensor::in(object));
    };
    if (!step.result.matches(result.get(), accept)) return false;
    return action.nodes.empty() || plan_.keep_nodes(action, result.get());
  }

  bool run_node(Task& task) {
    const Action& action = task.action;
    Node& node = *plan_.nodes_[action.place].get();
    if (node.outputs.size() != action.inputs.size() || node.edges.size() != action.outputs.size())
      return !(plan_.is_broken_ = true);
    TensorVector grads, results(action.outputs.size());
    for (int64_t i = 0; i < action.inputs.size(); ++i) {
      grads.push_back(action.inputs[i].value == kNoValue ? Tensor() : argument(task, i));
      if (grads[i].defined() && grads[i].sizes() != node.outputs[i].sizes)
        return !(plan_.is_broken_ = true);
    }
    Backward backward(node, grads.data(), action.targets.data(), results.data(), false);
    node.apply(node.closure, backward);
    for (int64_t i = 0; i < results.size(); ++i) {
      if (action.outputs[i] != kNoValue && !adopt(action.outputs[i], results[i]))
        return !(plan_.is_broken_ = true);
    }
    return true;
  }

  bool run_task(Task& task) {
    const Action& action = task.action;
    if (RL_LIKELY(action.kind == Action::kCall)) return run_call(task);
    if (action.kind == Action::kLive) {
      modes_.enter(steps_[action.step].mode);
      call(steps_[action.step].live.get());
      return true;
    }
    modes_.enter({false, false});
    if (action.kind == Action::kNode) return run_node(task);
    if (action.kind == Action::kConform) {
      const Form& form = values_[action.outputs[0]].form;
      return adopt(action.outputs[0],
                   conform_gradient(argument(task, 0), {form.sizes(), form.dtype}, "a replay"));
    }
    Tensor gradient =
        task.gives_away ? std::move(buffer_of(action.inputs[0].value).held) : argument(task, 0);
    accumulate_into_grad(argument(task, 1), std::move(gradient), false);
    return true;
  }

  void make_outputs() {
    for (const auto& [id, base, version, spent_node] : plan_.outputs_) {
      const Value& value = values_[id];
      if (value.origin != Value::kMade) continue;
      const Tensor* own = value.owner == id ? &buffer_of(id).held : nullptr;
      const bool is_plain = own && !own->requires_grad() && !own->base().defined() &&
                            !(value.form.flags & TensorImpl::kLazyBits);
      Tensor tensor = is_plain ? *own : tensor_for(id);
      if (!values_.is_shared(id)) {
        StorageImpl& storage = *tensor.storage().get();
        storage.version = version;
        storage.flags = (storage.flags & ~StorageImpl::kInference) |
                        (value.form.storage_flags & StorageImpl::kInference);
      }
      if (base != kNoValue) mark_view(tensor, Tensor::in(slots_[base]));
      tensor.impl()->flags = (tensor.impl()->flags & ~TensorImpl::kFrozenView) |
                             (base != kNoValue ? value.form.flags & TensorImpl::kFrozenView : 0);
      if (spent_node) give_spent_history(tensor, spent_node);
      slots_[id] = Object::steal(tensor.release());
    }
    for (const Output& output : plan_.outputs_) {
      const ValueId owner = values_[output.value].owner;
      if (values_[owner].origin == Value::kMade) buffer_of(owner).held = {};
    }
  }

  Plan& plan_;
  const Values& values_;
  const std::vector<Step>& steps_;
  Object* slots_;
  Undo& undo_;
  Modes modes_;
  SmallVector<Storage, 16> pinned_;
  bool has_ended_ = false;
};

bool Plan::suits(const Object* slots) const {
  if (is_running_ || is_broken_) return false;
  for (const Input& written : inputs_) {
    if (!written.is_written) continue;
    const char* start = Tensor::in(slots[written.value]).unchecked_bytes();
    for (const Input& other : inputs_) {
      const char* at = Tensor::in(slots[other.value]).unchecked_bytes();
      if (&other != &written && at < start + written.span && start < at + other.span) return false;
    }
  }
  return true;
}

bool Plan::run(const Values& values, const std::vector<Step>& steps, Object* slots, Undo& undo) {
  return Runner(*this, values, steps, slots, undo).run();
}

int64_t Plan::nbytes() const {
  int64_t total = arena_.numel() + directs_.capacity() * sizeof(Direct) +
                  direct_inputs_.capacity() * sizeof(char*) +
                  tasks_.size() * (sizeof(Task) + 2 * sizeof(TensorImpl));
  for (const Tensor& constant : constants_) total += constant.numel();
  return total;
}

}  // namespace rushlight::compile
