#include "compile/outline.h"

#include <cstring>

#include "core/empty.h"
#include "core/promotion.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/indexed.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight::compile {
namespace {

constexpr int64_t kLargestConstant = 1 << 14;

bool is_named(const Overload& overload, std::string_view identifier) {
  return overload.invoke && overload.declared->identifier == identifier;
}

bool can_stage(const Form& form) {
  return index_of(form.dtype) < kComputeTypes && !(form.flags & TensorImpl::kLazyBits);
}

// The dtype that the kernel computes in, if it needs no rounding or check around it.
std::optional<ScalarType> direct_type(const ChosenKernel& chosen, ScalarType result) {
  const PointwiseOp& op = *chosen.op;
  Promotion promotion;
  for (int k = 0; k < op.arity; ++k) {
    if (!((op.conditions | op.parameters) >> k & 1)) promotion.add(chosen.inputs[k]);
  }
  ScalarType common = promotion.result();
  if (op.rules & PointwiseOp::kIntegersToFloat && is_integral(common)) common = get_default_dtype();
  const bool compares = op.rules & PointwiseOp::kReturnsBool;
  // Some operations look through integers first, for a divisor of zero.
  const bool is_unchecked = is_differentiable(common) || common == kBool || compares ||
                            &op == &pointwise_ops::add || &op == &pointwise_ops::sub ||
                            &op == &pointwise_ops::mul;
  if (index_of(common) >= kComputeTypes || !(op.direct_types >> index_of(common) & 1) ||
      !is_unchecked || result != (compares ? kBool : common)) {
    return {};
  }
  return common;
}

// Whether backward from it can only raise, for saved tensors that a pass has freed.
bool is_spent(const Node& start) {
  std::vector<const Node*> pending{&start};
  std::unordered_set<const Node*> seen;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node->flags & Node::kReleased) return true;
    for (const Edge& edge : node->edges) {
      if (edge.node && seen.insert(edge.node.get()).second) pending.push_back(edge.node.get());
    }
  }
  return false;
}

}  // namespace

Outline::Memory& Outline::memory_of(ValueId id) {
  memories_.resize(values_.size());
  return memories_[values_[id].owner];
}

void Outline::add(Action action) {
  for (ValueId id : action.outputs) {
    if (action.writes && id != kNoValue)
      memory_of(id) = {static_cast<int32_t>(actions_.size()), false};
  }
  actions_.push_back(std::move(action));
}

Action::Input Outline::input_for(Operand operand) const {
  if (!operand.is_tensor()) return {kNoValue, operand.scalar()};
  const ValueId id = values_.find(operand.tensor());
  if (id == kNoValue) throw Refusal{"a kernel is given a tensor of the operation's own"};
  return {id};
}

void Outline::add_constant(ValueId id) {
  const Tensor& tensor = values_.tensor(id);
  Action action{Action::kInitialise, {}, {id}};
  action.constant = allocate({tensor.storage()->nbytes}, kByte);
  std::memcpy(action.constant.unchecked_bytes(), tensor.storage()->data, action.constant.numel());
  action.is_needed = false;
  add(std::move(action));
  memory_of(id).is_constant = true;
}

// What depends on the elements of no input is worked out once.
bool Outline::add_constants(const Step& step, const Declaration& declared, const Effects& effects) {
  const bool reads_only_form = declared.kind == Kind::Factory && !step.may_fail;
  if (declared.kind == Kind::Random || !effects.nodes.empty() || !effects.written.empty() ||
      (step.result.constant && PyFloat_Check(step.result.constant.get()))) {
    return false;
  }
  for (ValueId id : step.read) {
    if (!reads_only_form && !memory_of(id).is_constant) return false;
  }
  for (ValueId id : step.bound) {
    if (values_.tensor(id).storage()->nbytes > kLargestConstant) return false;
  }
  for (ValueId id : step.bound) {
    if (values_[id].owner == id) add_constant(id);
  }
  return true;
}

std::optional<Action> Outline::as_copy(const Overload& overload, const Arguments& arguments,
                                       const Effects& effects) {
  const Declaration& declared = *overload.declared;
  Action action{Action::kKernel};
  if (effects.written.empty()) {
    // A clone, a cast or another layout.
    if (declared.kind != Kind::Leading || declared.rank || declared.linear != 1 ||
        effects.results.size() != 1) {
      return {};
    }
    action.inputs = {input_for(arguments.operand(0))};
    action.outputs = {effects.results[0]};
  } else if (is_named(overload, "copy_") || is_named(overload, "fill_") ||
             is_named(overload, "zero_")) {
    action.inputs = {overload.count == 1 ? Action::Input{kNoValue, 0}
                                         : input_for(arguments.operand(1))};
    action.outputs = {effects.written[0]};
  } else if (is_named(overload, "set_item") && arguments.has(1) && arguments.has(2) &&
             !any_leaf(arguments.object(1), &is_tensor)) {
    const NoGradGuard no_grad;
    const Tensor part = get_item(arguments.tensor(0), arguments.object(1));
    PyObject* given = arguments.object(2);
    if (part.storage().get() != arguments.tensor(0).storage().get()) return {};
    if (is_tensor(given)) action.inputs = {input_for(Tensor::in(given))};
    else if (PyFloat_CheckExact(given)) action.inputs = {{kNoValue, PyFloat_AS_DOUBLE(given)}};
    else return {};
    const ValueId whole = values_.find(part);
    action.outputs = {whole != kNoValue ? whole
                                        : values_.add(part, Value::kMade, effects.written[0])};
  } else {
    return {};
  }
  const Form& target = values_[action.outputs[0]].form;
  action.computed = target.dtype;
  if (action.inputs[0].value == kNoValue) return action;
  const Form& source = values_[action.inputs[0].value].form;
  const bool is_plain = is_complex(source.dtype) <= is_complex(target.dtype) &&
                        source.sizes().size() <= target.sizes().size();
  return is_plain ? std::optional(action) : std::nullopt;
}

std::optional<Action> Outline::as_kernel(const Overload& overload, const Arguments& arguments,
                                         const Step& step, const Effects& effects) {
  const Declaration& declared = *overload.declared;
  if (arguments.has_out(overload) || effects.nodes.size() > 1 || effects.written.size() > 1)
    return {};
  ChosenKernel chosen{{}, declared.kernel};
  for (int k = 0; declared.kernel && k < overload.count; ++k)
    chosen.inputs[k] = arguments.operand(k);
  if (declared.choose) declared.choose(arguments, chosen);
  std::optional<Action> action;
  if (chosen.op && effects.results.size() == 1) {
    const auto computed = direct_type(chosen, values_[effects.results[0]].form.dtype);
    if (!computed ||
        (!effects.nodes.empty() && effects.nodes[0].node->name != chosen.op->node_name))
      return {};
    action = Action{Action::kKernel, {}, {effects.results[0]}};
    action->op = chosen.op;
    action->computed = *computed;
    for (int k = 0; k < chosen.op->arity; ++k)
      action->inputs.push_back(input_for(chosen.inputs[k]));
  } else if (effects.rewrites_history || !(action = as_copy(overload, arguments, effects))) {
    return {};
  }
  const Value& target = values_[action->outputs[0]];
  // A write to a gradient needs its version, and one that overlaps a read needs an order.
  if (!can_stage(target.form) || values_[target.owner].origin == Value::kFetched) return {};
  for (const Action::Input& input : action->inputs) {
    if (input.value == kNoValue) continue;
    const Value& source = values_[input.value];
    if (!can_stage(source.form) ||
        (source.owner == target.owner && !are_same_elements(source, target)))
      return {};
  }
  action->writes = !effects.written.empty();
  action->is_needed = step.has_effects();
  return action;
}

void Outline::add_call(int32_t index, const Step& step, const Overload& overload,
                       const Arguments& arguments, const Effects& effects) {
  const Declaration& declared = *overload.declared;
  const std::string name = declared.name;
  if (declared.function) throw Refusal{name + " is written in Python"};
  if (effects.changes_form) throw Refusal{name + " changes a tensor's shape in place"};
  const bool touches_outside = std::ranges::any_of(
      step.read, [&](ValueId id) { return values_[id].origin != Value::kMade; });
  const bool has_one_tensor = step.read.size() == 1;
  bool is_view = !step.bound.empty();
  for (ValueId id : step.bound) is_view &= !contains(step.bound, values_[id].owner);

  if (declared.kind == Kind::Graph && declared.has(Declaration::kCallsBack)) {
    for (ValueId id : step.bound) {
      if (!gradients_.contains(id)) throw Refusal{"a gradient is made of nothing"};
    }
    return;
  }
  if (declared.kind == Kind::Graph && !is_view) {
    if (is_named(overload, "retain_grad") || (is_named(overload, "set_grad") && !has_one_tensor))
      throw Refusal{name + " needs the graph"};
    if (!touches_outside) return;
  } else if (!effects.regraded.empty() && step.regraded.size() != effects.regraded.size()) {
    throw Refusal{name + " needs the graph"};
  } else if (is_view) {
    const bool has_fixed_place =
        has_one_tensor || (declared.kind != Kind::ReadsData && declared.has(Declaration::kView));
    if (!has_fixed_place || (is_named(overload, "as_strided") && values_.is_shared(step.read[0])))
      throw Refusal{name + " makes a view whose place can change"};
    if (effects.nodes.empty()) return;
  } else if (step.bound.empty() && !effects.results.empty() && effects.written.empty()) {
    return;  // it gave an argument back
  } else if (effects.regraded.empty() && add_constants(step, declared, effects)) {
    return;
  }

  std::optional<Action> action;
  if (!is_view && declared.kind != Kind::Graph)
    action = as_kernel(overload, arguments, step, effects);
  if (effects.rewrites_history && (!action || values_.tensor(effects.written[0]).base().defined()))
    throw Refusal{name + " writes to a tensor that has a history"};
  if (!action) {
    action = Action{Action::kCall};
    for (int64_t i = 0; i < step.read.size(); ++i) {
      const ValueId id = step.read[i];
      action->inputs.push_back({id, {}, effects.took_gradients[i] && !effects.nodes.empty()});
      if (contains(effects.written, id) && values_[id].origin == Value::kMade &&
          values_[values_[id].owner].origin == Value::kFetched)
        throw Refusal{name + " writes to a view of a gradient"};
    }
    for (ValueId id : step.bound) {
      if (!is_view && !contains(step.bound, values_[id].owner))
        throw Refusal{name + " gives both views and copies"};
    }
    if (!is_view) action->outputs.append(step.bound);
    for (ValueId id : effects.written) action->outputs.push_back(id);
    action->writes = !effects.written.empty();
    action->records = !effects.nodes.empty();
    action->is_view = is_view;
    // A node may hold, without saving them, the elements of an argument that has no gradient.
    action->keeps_nodes = action->records && declared.linear && !step.may_fail &&
                          std::ranges::all_of(effects.took_gradients, std::identity()) &&
                          std::ranges::all_of(effects.nodes, [](const MadeNode& made) {
                            return made.node->saved.empty();
                          });
    action->is_needed = !is_view && (step.may_fail || step.has_effects());
    if (is_plain_product(declared) && !action->is_needed && !action->writes)
      note_product_call(step, effects);
  }
  action->step = index;
  for (const MadeNode& made : effects.nodes)
    origins_[made.node->sequence] = {static_cast<int32_t>(actions_.size()), made.path};
  add(std::move(*action));
}

void Outline::note_product_call(const Step& step, const Effects& effects) {
  Operands inputs, outputs;
  for (ValueId id : step.read) inputs.emplace_back(id, values_.tensor(id));
  for (ValueId id : step.bound) outputs.emplace_back(id, values_.tensor(id));
  std::vector<Action> actions = as_product_actions(values_, effects.products, inputs, outputs);
  if (actions.size() != 1) return;
  // Held for the derivative, so that their addresses stay their own.
  if (effects.nodes.empty()) inputs.clear();
  product_calls_.emplace(actions_.size(), ProductCall{std::move(actions[0]), std::move(inputs)});
}

bool Outline::add_products(int32_t call, const Action& node,
                           const std::vector<AnyProduct>& products) {
  const auto found = product_calls_.find(call);
  if (found == product_calls_.end()) return false;
  Operands inputs = found->second.inputs, outputs;
  inputs.emplace_back(node.inputs[0].value, values_.tensor(node.inputs[0].value));
  for (ValueId id : node.outputs) {
    if (id != kNoValue) outputs.emplace_back(id, values_.tensor(id));
  }
  std::vector<Action> actions = as_product_actions(values_, products, inputs, outputs);
  for (Action& action : actions) add(std::move(action));
  return !actions.empty();
}

void Outline::add_live(int32_t index) { add({Action::kLive, {}, {}, index}); }

// A gradient that the tape has not seen is one that the engine made to start from.
ValueId Outline::value_of_gradient(const Tensor& gradient) {
  if (const ValueId known = values_.find(gradient); known != kNoValue) return known;
  if (gradient.numel() != 1) throw Refusal{"a gradient is made of nothing"};
  const ValueId id = add_gradient_value(gradient);
  add_constant(id);
  return id;
}

ValueId Outline::add_gradient_value(const Tensor& gradient, ValueId source) {
  const ValueId id = values_.add(gradient, Value::kMade, source);
  gradients_.insert(id);
  return id;
}

void Outline::add_slopes(const Origin& origin, const Backward& backward, const Tensor* results) {
  const Action forward = actions_[origin.action];
  const ValueId grad = value_of_gradient(backward.grad());
  for (int k = 0; k < forward.op->arity; ++k) {
    if (!backward.needs(k) || values_.find(results[k]) != kNoValue) continue;
    const Derivative& derivative = forward.op->derivatives[k];
    const ScalarType dtype = results[k].dtype();
    Action action{Action::kKernel, {}, {add_gradient_value(results[k])}};
    action.computed = dtype;
    action.is_needed = false;
    if (derivative.kind == Derivative::kZero) {
      action.inputs = {{kNoValue, 0}};
      add(std::move(action));
      continue;
    }
    if (derivative.kind != Derivative::kFormula || is_complex(forward.computed) ||
        dtype != forward.computed || !(derivative.fused->direct_types >> index_of(dtype) & 1)) {
      throw Refusal{std::string(backward.node().name) + " has no kernel of its own"};
    }
    action.op = derivative.fused;
    action.inputs = {{grad}};
    for (uint32_t left = derivative.uses; left; left &= left - 1) {
      const int source = __builtin_ctz(left);
      const bool is_result = source == Derivative::kResult;
      const Action::Input input =
          is_result ? Action::Input{forward.outputs[0]} : forward.inputs[source];
      if (input.value != kNoValue && memory_of(input.value).last_write >= origin.action + is_result)
        throw Refusal{std::string(backward.node().name) + " reads what has been overwritten"};
      action.inputs.push_back(input);
    }
    add(std::move(action));
  }
}

void Outline::add_node(const Backward& backward, const Tensor* results,
                       const std::vector<AnyProduct>& products) {
  const Node& node = backward.node();
  const auto found = origins_.find(node.sequence);
  if (backward.creates_graph()) throw Refusal{"backward records a graph of its own"};
  if (backward.is_batched()) throw Refusal{"backward takes a batch of gradients"};
  if (found == origins_.end()) throw Refusal{std::string(node.name) + " belongs to no call"};
  Origin& origin = found->second;
  if (actions_[origin.action].op) return add_slopes(origin, backward, results);

  Action action{Action::kNode};
  std::vector<ValueId> neighbours;
  for (int64_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& grad = backward.grad(i);
    action.inputs.push_back({grad.defined() ? value_of_gradient(grad) : kNoValue});
    if (grad.defined()) neighbours.push_back(action.inputs.back().value);
  }
  bool makes_any = false;
  for (int64_t i = 0; i < node.edges.size(); ++i) {
    action.targets.push_back(backward.needs(i) ? 0 : -1);
    action.outputs.push_back(kNoValue);
    if (!backward.needs(i) || !results[i].defined() || values_.find(results[i]) != kNoValue)
      continue;
    const auto source = std::ranges::find_if(neighbours, [&](ValueId other) {
      return values_.tensor(other).storage().get() == results[i].storage().get();
    });
    const bool is_new = source == neighbours.end();
    neighbours.push_back(add_gradient_value(results[i], is_new ? kNoValue : *source));
    if (is_new) action.outputs.back() = neighbours.back();
    makes_any |= is_new;
  }
  // Views of the gradients take no work.
  if (!makes_any || add_products(origin.action, action, products)) return;
  Action& call = actions_[origin.action];
  if (call.kind != Action::kCall)
    throw Refusal{std::string(node.name) + " does more than pass a gradient on"};
  if (origin.place < 0) call.nodes.emplace_back(origin.place = node_count_++, origin.path);
  action.place = origin.place;
  action.call = call.keeps_nodes ? -1 : origin.action;
  action.is_needed = false;
  add(std::move(action));
}

void Outline::add_conform(const Tensor& gradient, const Tensor& result) {
  const ValueId source = value_of_gradient(gradient);
  if (values_.find(result) != kNoValue) return;
  const bool is_view = result.storage().get() == gradient.storage().get();
  const ValueId id = add_gradient_value(result, is_view ? source : kNoValue);
  if (is_view) return;
  Action action{Action::kConform, {{source}}, {id}};
  action.is_needed = false;
  add(std::move(action));
}

void Outline::add_sum(const Tensor& total, const Tensor& gradient, const Tensor& sum) {
  if (!(pointwise_ops::add.direct_types >> index_of(sum.dtype()) & 1))
    throw Refusal{"gradients in half precision are added"};
  Action action{Action::kKernel, {{value_of_gradient(total)}, {value_of_gradient(gradient)}}};
  action.outputs = {values_.find(sum) == kNoValue ? add_gradient_value(sum) : values_.find(sum)};
  action.writes = sum.is_same(total);
  action.op = &pointwise_ops::add;
  action.computed = sum.dtype();
  action.is_needed = false;
  add(std::move(action));
}

void Outline::add_accumulation(int32_t index, ValueId leaf, const Tensor& previous,
                               const Tensor& gradient) {
  if (values_[leaf].origin != Value::kMade)
    return add({Action::kAccumulate, {{value_of_gradient(gradient)}, {leaf}}, {}, index});
  const Tensor& grad = values_.tensor(leaf).grad();
  if (previous.defined()) return add_sum(previous, gradient, grad);
  Action action{Action::kKernel, {{value_of_gradient(gradient)}}, {add_gradient_value(grad)}};
  action.computed = grad.dtype();
  action.is_needed = false;
  add(std::move(action));
}

Plan::Output Outline::describe_output(ValueId id) {
  if (values_[id].origin != Value::kMade) return {id};
  const Tensor& tensor = values_.tensor(id);
  Plan::Output output{id, tensor.base().defined() ? values_.find(tensor.base()) : kNoValue,
                      tensor.storage()->version};
  if (!tensor.requires_grad()) return output;
  const Node* node = tensor.impl()->grad_fn.get();
  if (!node || !is_spent(*node)) throw Refusal{"a result has a history, for a later backward"};
  output.base = kNoValue;
  output.spent_node = node->name;
  return output;
}

std::unique_ptr<Plan> Outline::finish(const std::vector<Step>& steps,
                                      const std::vector<ValueId>& outputs) {
  std::vector<Plan::Output> described;
  const auto describe = [&](ValueId id, const auto& self) -> void {
    if (std::ranges::any_of(described, [&](const Plan::Output& each) { return each.value == id; }))
      return;
    const Plan::Output output = describe_output(id);
    if (output.base != kNoValue) self(output.base, self);
    described.push_back(output);
  };
  for (ValueId id : outputs) describe(id, describe);
  for (auto& [index, call] : product_calls_) {
    if (actions_[index].nodes.empty()) actions_[index] = std::move(call.action);
  }
  return std::make_unique<Plan>(values_, steps, std::move(actions_), std::move(described),
                                node_count_);
}

}  // namespace rushlight::compile
