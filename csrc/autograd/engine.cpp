#include "autograd/engine.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "autograd/batches.h"
#include "autograd/hooks.h"
#include "autograd/inspection.h"
#include "autograd/pass_observer.h"
#include "core/empty.h"

namespace rushlight {
namespace {

constexpr int64_t kNowhere = -1;
// Signals are checked after this many elements of gradient, and at least every 32 steps.
constexpr int64_t kWorkBetweenSignalChecks = 1 << 16, kLeastWork = kWorkBetweenSignalChecks / 32;

class Pass;

uint64_t last_visit = 0;
thread_local const Pass* innermost_pass = nullptr;

struct Step {
  Node* node;  // kept alive by the roots
  int64_t first_buffer;
  int64_t first_target;
  bool is_input = false;
  bool runs = false;
};

struct Pending {
  uint64_t sequence;
  Node* node;

  bool operator<(const Pending& other) const { return sequence < other.sequence; }
};

RL_INLINE bool conforms(const Tensor& gradient, const OutputInfo& expected) {
  const uint32_t kind = gradient.impl()->flags & (TensorImpl::kMeta | TensorImpl::kLazyBits);
  return gradient.dtype() == expected.dtype && gradient.sizes() == expected.sizes &&
         kind == expected.is_meta * TensorImpl::kMeta;
}

RL_COLD void check_reshaped(const Node& node, int64_t output, const Tensor& grad, int64_t batch) {
  OutputInfo expected = node.outputs[output];
  if (batch >= 0) expected.sizes.insert(0, batch);
  RL_CHECK(conforms(grad, expected), node.name, ": its gradient of ", expected.dtype, " ",
           expected.sizes, " was changed to ",
           grad.has(TensorImpl::kLazyBits) ? "a lazy view of " : "", grad.dtype(), " ",
           grad.sizes(), " during backward");
}

// Kernels trust a gradient's shape, which Python code can change while it waits in a buffer.
RL_INLINE void check_unchanged(const Node& node, int64_t output, const Tensor& grad,
                               const int64_t& batch) {
  if (RL_UNLIKELY(grad.defined() && grad.has(TensorImpl::kReshaped)))
    check_reshaped(node, output, grad, batch);
}

RL_INLINE void check_unchanged(const Node& node, const Tensor* grads, const int64_t& batch) {
  for (int64_t i = 0; i < node.outputs.size(); ++i) check_unchanged(node, i, grads[i], batch);
}

RL_COLD void announce_and_apply(Node& node, Backward& backward, const Tensor* results) {
  const Object handlers = announce(node, backward);
  check_unchanged(node, &backward.grad(), backward.batch_size());
  apply_watching(node, backward, results, handlers);
}

RL_INLINE void apply(Node& node, Backward& backward, const Tensor* results) {
  RL_CHECK(node.apply, node.name, " has no backward: its forward pass failed");
  if (RL_UNLIKELY(node_watchers)) announce_and_apply(node, backward, results);
  else node.apply(node.closure, backward);
}

RL_NOINLINE void apply_unusually(Node& node, Backward& backward, const Tensor* results) {
  // A derivative holds shapes and addresses that a hook could spoil, so every hook runs before it.
  TensorVector unpacked;
  if (node.flags & Node::kHasPacked) {
    for (int64_t slot = 0; slot < node.saved.size(); ++slot) {
      const Tensor tensor = backward.saved(slot);
      // The next hook may hold the tensor that this one gave, and change its shape.
      const bool is_exposed = tensor.defined() && !tensor.requires_grad();
      unpacked.push_back(is_exposed ? without_lazy_bits(alias(tensor)) : tensor);
    }
    check_unchanged(node, &backward.grad(), backward.batch_size());
    backward.use_unpacked(unpacked.data());
  }
  if (!backward.is_batched() || !node.apply || node_watchers) apply(node, backward, results);
  else apply_derivative(node, backward);
}

class Pass {
 public:
  Pass(ArrayRef<Edge> roots, ArrayRef<Edge> inputs, BackwardOptions options) : options_(options) {
    visit_ = ++last_visit;
    order_nodes(roots, inputs);
    connect_steps(inputs);
    for (const Edge& root : roots) root_buffers_.push_back(buffer_for(root));
    for (const Edge& input : inputs) input_buffers_.push_back(buffer_for(input));
    outer_ = std::exchange(innermost_, this);
  }
  Pass(const Pass&) = delete;
  ~Pass() { innermost_ = outer_; }

  uint64_t number() const { return visit_; }
  bool has_inputs() const { return !input_buffers_.empty(); }

  // The node's own scratch fields may belong to a later pass by now.
  bool comes_to(const Node& node) const {
    const Step* step = std::partition_point(steps_.begin(), steps_.end(), [&](const Step& other) {
      return other.node->sequence > node.sequence;
    });
    return step != steps_.end() && step->node == &node && (step->runs || step->is_input);
  }

  TensorVector run(ArrayRef<Edge> roots, TensorList grads) {
    const AutoGradMode grad_mode(options_.create_graph);
    const SuspendOptionsGuards no_guards;
    for (int64_t i = 0; i < roots.size(); ++i)
      deliver(grads[i], roots[i], root_buffers_[i], "the caller");
    int64_t allowance = kWorkBetweenSignalChecks;
    for (const Step& step : steps_) {
      if (!step.runs && !step.is_input) continue;
      const Tensor& grad = buffers_[step.first_buffer];
      allowance -= std::max(grad.defined() ? grad.numel() : 0, kLeastWork);
      if (RL_UNLIKELY(allowance <= 0)) {
        check_status(PyErr_CheckSignals());
        allowance = kWorkBetweenSignalChecks;
      }
      take_step(step);
    }
    TensorVector captured;
    if (options_.accumulate) return captured;
    for (int64_t buffer : input_buffers_)
      captured.push_back(buffer == kNowhere ? Tensor() : buffers_[buffer]);
    return captured;
  }

 private:
  // Lists the reachable nodes from the newest to the oldest.
  void order_nodes(ArrayRef<Edge> roots, ArrayRef<Edge> inputs) {
    // A node older than every input cannot lead to one.
    uint64_t oldest = inputs.empty() ? 0 : UINT64_MAX;
    for (const Edge& input : inputs) {
      if (input.node) oldest = std::min(oldest, input.node->sequence);
    }
    SmallVector<Pending, 32> frontier;
    const auto discover = [&](const Edge& edge) {
      Node* node = edge.node.get();
      if (!node || node->visit == visit_ || node->sequence < oldest) return;
      node->visit = visit_;
      frontier.push_back({node->sequence, node});
      std::push_heap(frontier.begin(), frontier.end());
    };
    for (const Edge& root : roots) discover(root);
    int64_t buffers = 0, targets = 0;
    while (!frontier.empty()) {
      std::pop_heap(frontier.begin(), frontier.end());
      Node* node = frontier.back().node;
      frontier.pop_back();
      node->step = steps_.size();
      steps_.push_back({node, buffers, targets});
      buffers += node->outputs.size();
      targets += node->edges.size();
      for (const Edge& edge : node->edges) discover(edge);
    }
    buffers_.resize(buffers);
    targets_.resize(targets);
  }

  // Decides which nodes run, and which buffer each of their gradients goes to.
  void connect_steps(ArrayRef<Edge> inputs) {
    for (const Edge& input : inputs) {
      if (input.node && input.node->visit == visit_) steps_[input.node->step].is_input = true;
    }
    for (int64_t i = steps_.size() - 1; i >= 0; --i) {
      Step& step = steps_[i];
      const bool accumulates = step.node->flags & Node::kAccumulates && options_.accumulate;
      step.runs = inputs.empty() || (accumulates && step.is_input);
      int64_t* target = &targets_[step.first_target];
      for (const Edge& edge : step.node->edges)
        step.runs |= (*target++ = buffer_for(edge)) != kNowhere;
    }
  }

  int64_t buffer_for(const Edge& edge) const {
    if (!edge.node || edge.node->visit != visit_) return kNowhere;
    const Step& step = steps_[edge.node->step];
    return step.runs || step.is_input ? step.first_buffer + edge.output : kNowhere;
  }

  RL_INLINE void deliver(Tensor gradient, const Edge& edge, int64_t buffer, const char* source) {
    if (buffer == kNowhere || !gradient.defined()) return;
    const OutputInfo& expected = edge.node->outputs[edge.output];
    if (!conforms(gradient, expected) &&
        (options_.batch_size >= 0 || !can_stay_wrapped(gradient, *edge.node.get(), edge.output))) {
      const auto conform = RL_UNLIKELY(node_watchers) ? conform_observed : conform_batch;
      gradient = conform(std::move(gradient), expected, options_.batch_size, source);
    }
    Tensor& total = buffers_[buffer];
    check_unchanged(*edge.node.get(), edge.output, total, options_.batch_size);
    if (!total.defined()) total = std::move(gradient);
    else if (RL_UNLIKELY(node_watchers))
      add_observed(total, std::move(gradient), options_.create_graph);
    else add_gradient(total, std::move(gradient), options_.create_graph);
  }

  void take_step(const Step& step) {
    Node& node = *step.node;
    Tensor* grads = &buffers_[step.first_buffer];
    const bool hooked = has_hooks(node);
    if (RL_UNLIKELY(hooked)) run_tensor_hooks(node, grads, options_.batch_size);
    if (!step.runs) {
      if (RL_UNLIKELY(hooked) && options_.accumulate)
        run_pre_hooks(node, grads, options_.batch_size);
      return;
    }
    TensorVector captured;
    const bool captures = step.is_input && !options_.accumulate;
    if (captures) captured.append({grads, node.outputs.size()});
    if (RL_UNLIKELY(hooked)) run_pre_hooks(node, grads, options_.batch_size);
    if (node.flags & Node::kAccumulates) accumulate(node, grads[0], hooked);
    else differentiate(node, grads, &targets_[step.first_target]);
    for (int64_t i = 0; i < node.outputs.size(); ++i) grads[i] = captures ? captured[i] : Tensor();
  }

  void accumulate(Node& node, Tensor& grad, bool hooked) {
    const Tensor& leaf = Tensor::in(node.saved[0].value);
    if (!grad.defined() || !leaf.requires_grad()) return;
    check_unchanged(node, 0, grad, -1);
    const auto add_to_grad =
        RL_UNLIKELY(node_watchers) ? accumulate_observed : accumulate_into_grad;
    add_to_grad(leaf, hooked ? Tensor(grad) : std::move(grad), options_.create_graph);
    if (RL_UNLIKELY(hooked)) run_post_hooks(node, nullptr, &grad, -1);
  }

  void differentiate(Node& node, Tensor* grads, const int64_t* targets) {
    const int64_t inputs = node.edges.size(), outputs = node.outputs.size();
    check_unchanged(node, grads, options_.batch_size);
    TensorVector results(inputs);
    Backward backward(node, grads, targets, results.data(), options_.create_graph);
    const bool has_gradient =
        std::any_of(grads, grads + outputs, [](const Tensor& grad) { return grad.defined(); });
    if (has_gradient || node.flags & Node::kRunsWithoutGradients) {
      if (RL_UNLIKELY(node.flags & Node::kHasPacked || options_.batch_size >= 0)) {
        backward.set_batch_size(options_.batch_size);
        apply_unusually(node, backward, results.data());
      } else {
        apply(node, backward, results.data());
      }
    }
    if (!options_.retain_graph && !node.saved.empty()) {
      node.flags |= Node::kReleased;
      for (Saved& saved : node.saved) saved.value = {};
    }
    if (RL_UNLIKELY(node.hooks)) run_post_hooks(node, results.data(), grads, options_.batch_size);
    // Dropped first, so that a gradient that only passed through can be added to in place.
    for (int64_t i = 0; i < outputs; ++i) grads[i] = {};
    for (int64_t i = 0; i < inputs; ++i)
      deliver(std::move(results[i]), node.edges[i], targets[i], node.name);
  }

  BackwardOptions options_;
  uint64_t visit_;
  const Pass*& innermost_ = innermost_pass;  // finding a thread's variable costs a call
  const Pass* outer_;
  SmallVector<Step, 64> steps_;
  SmallVector<Tensor, 64> buffers_;    // one for each output of each step
  SmallVector<int64_t, 128> targets_;  // a buffer for each edge of each step
  Dims root_buffers_, input_buffers_;
};

}  // namespace

TensorVector run_backward(ArrayRef<Edge> roots, TensorList grads, ArrayRef<Edge> inputs,
                          BackwardOptions options) {
  RL_CHECK(roots.size() == grads.size(), "got ", roots.size(), " tensors and ", grads.size(),
           " gradients");
  return Pass(roots, inputs, options).run(roots, grads);
}

int64_t current_pass_number() { return innermost_pass ? innermost_pass->number() : -1; }

bool current_pass_has_inputs() { return innermost_pass && innermost_pass->has_inputs(); }

bool current_pass_comes_to(const Node& node) {
  RL_CHECK(innermost_pass, "which nodes will run is known only during a backward pass");
  return innermost_pass->comes_to(node);
}

bool leads_to_leaf(const Edge& root, uint64_t since) {
  const uint64_t visit = ++last_visit;
  SmallVector<Node*, 32> pending{root.node.get()};
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (!node || std::exchange(node->visit, visit) == visit) continue;
    const bool is_leaf = node->flags & Node::kAccumulates;
    if (is_leaf ? Tensor::in(node->saved[0].value).requires_grad() : node->sequence < since)
      return true;
    for (const Edge& edge : node->edges) pending.push_back(edge.node.get());
  }
  return false;
}

}  // namespace rushlight
