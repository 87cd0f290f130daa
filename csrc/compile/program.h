// A finished tape, which can be replayed for other tensors of the same forms.
#pragma once

#include "compile/plan.h"

namespace rushlight::compile {

// What makes this thread's operations do more than a tape can hold, or null.
const char* obstacle_to_replay();
bool has_handlers();
bool has_gradient_hooks(const Tensor& tensor);

struct Program {
  struct Input {
    ValueId value;
    bool is_repeat;  // the same object as an earlier one
    bool may_have_other_unit_strides = false;
  };

  // A tuple of the outputs. It is null, and nothing has changed, if this call has to run eagerly.
  // A rehearsal changes nothing either way, and also gives each input and its gradient as they
  // ended.
  Object replay(ArrayRef<PyObject*> given, bool is_rehearsal);
  // Admits indices such as `tokens[:, -1:]`, whose strides differ only where they mean nothing.
  // Those of floats can choose between kernels that round differently.
  void allow_other_unit_strides();
  int64_t nbytes() const;

  Values values;
  std::vector<Step> steps;
  std::vector<Input> inputs;
  std::vector<ValueId> outputs;
  GradState mode;
  ScalarType default_dtype;
  bool runs_backward = false;
  int64_t starts = 0;  // replays whose inputs it has admitted
  // Without one, the steps are called in turn, and autograd records them as it always does.
  std::unique_ptr<Plan> plan;
  std::string reason_without_plan;

 private:
  bool admit(ArrayRef<PyObject*> given, Object* slots) const;
  Object copy_results(const Object* slots) const;
  bool run_steps(Object* slots, Undo& undo) const;

  // A tensor for each value. They are kept between replays, all null, to save clearing them.
  std::vector<Object> idle_slots_;
};

}  // namespace rushlight::compile
