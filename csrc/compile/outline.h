// Turns the calls and backward passes of a tape into actions, while their tensors are alive.
// Each method throws a Refusal for what a plan cannot do.
#pragma once

#include <unordered_set>

#include "compile/plan.h"
#include "compile/product_actions.h"

namespace rushlight::compile {

struct MadeNode {
  Node* node;
  NodePath path;
};

// What the tape saw one call do.
struct Effects {
  std::vector<ValueId> results, written, regraded;
  std::vector<MadeNode> nodes;
  std::vector<AnyProduct> products;
  std::vector<bool> took_gradients;  // for each tensor that it read
  bool changes_form = false, rewrites_history = false;
};

class Outline {
 public:
  explicit Outline(Values& values) : values_(values) {}

  void add_call(int32_t index, const Step& step, const Overload& overload,
                const Arguments& arguments, const Effects& effects);
  void add_live(int32_t index);
  void add_node(const Backward& backward, const Tensor* results,
                const std::vector<AnyProduct>& products);
  void add_conform(const Tensor& gradient, const Tensor& result);
  void add_sum(const Tensor& total, const Tensor& gradient, const Tensor& sum);
  void add_accumulation(int32_t index, ValueId leaf, const Tensor& previous,
                        const Tensor& gradient);

  std::unique_ptr<Plan> finish(const std::vector<Step>& steps, const std::vector<ValueId>& outputs);

 private:
  struct Origin {
    int32_t action;
    NodePath path;
    int32_t place = -1;
  };
  struct Memory {
    int32_t last_write = -1;
    bool is_constant = false;
  };

  // A call that becomes `action`, unless one of its nodes has to run as it is.
  struct ProductCall {
    Action action;
    Operands inputs;
  };

  Memory& memory_of(ValueId id);
  ValueId value_of_gradient(const Tensor& gradient);
  ValueId add_gradient_value(const Tensor& gradient, ValueId source = kNoValue);
  bool add_constants(const Step& step, const Declaration& declared, const Effects& effects);
  void add_constant(ValueId id);
  std::optional<Action> as_kernel(const Overload& overload, const Arguments& arguments,
                                  const Step& step, const Effects& effects);
  std::optional<Action> as_copy(const Overload& overload, const Arguments& arguments,
                                const Effects& effects);
  Action::Input input_for(Operand operand) const;
  void add_slopes(const Origin& origin, const Backward& backward, const Tensor* results);
  void note_product_call(const Step& step, const Effects& effects);
  bool add_products(int32_t call, const Action& node, const std::vector<AnyProduct>& products);
  Plan::Output describe_output(ValueId id);
  void add(Action action);

  Values& values_;
  std::vector<Action> actions_;
  std::vector<Memory> memories_;                            // by owner
  std::unordered_map<uint64_t, Origin> origins_;            // by the node's sequence number
  std::unordered_map<int32_t, ProductCall> product_calls_;  // by action
  std::unordered_set<ValueId> gradients_;
  int32_t node_count_ = 0;
};

}  // namespace rushlight::compile
