// A replay with no graph and no tensors for its intermediates: kernels over planned memory.
// plan_layout.cpp makes one, and plan.cpp runs it.
#pragma once

#include <deque>

#include "compile/action.h"
#include "compile/fused_run.h"
#include "compile/undo.h"

namespace rushlight::compile {

class Plan {
 public:
  struct Output {
    ValueId value;
    ValueId base = kNoValue;
    uint32_t version = 0;
    const char* spent_node = nullptr;  // for a result that backward has already gone through
  };

  Plan(const Values& values, const std::vector<Step>& steps, std::vector<Action> actions,
       std::vector<Output> outputs, int32_t node_count);

  // `slots` has the inputs, by value. False if it is in use, or if what it writes overlaps.
  bool suits(const Object* slots) const;
  // Puts the outputs in `slots`. False if a step gave another answer than it did on the tape.
  bool run(const Values& values, const std::vector<Step>& steps, Object* slots, Undo& undo);
  int64_t nbytes() const;
  // The slots that it may fill besides those of the outputs that were asked for.
  ArrayRef<ValueId> other_slots() const { return {other_slots_.data(), std::ssize(other_slots_)}; }

 private:
  class Layout;
  class Runner;

  // Finds the nodes that later actions run, behind what a call has returned.
  bool keep_nodes(const Action& action, PyObject* result);

  // The memory of one owner whose address differs from one replay to the next.
  struct Buffer {
    std::vector<std::pair<char**, int64_t>> users;  // each pointer into it, with its offset
    Tensor held;
  };
  // A kernel whose operands are contiguous or repeated.
  struct Direct {
    PointwiseKernel kernel;
    char* output;
    char** inputs;
    uint32_t repeated, count;
  };
  // What an action that calls an operation needs.
  struct Task {
    Action action;
    // A tensor over planned memory for each input, unless the real one is there to be used.
    TensorVector shells;
    std::vector<Edge> accumulators;  // of the shells, which would be made for each call
    bool gives_away = false;         // its gradient can become `.grad`
  };
  struct Instruction {
    enum Kind : uint8_t { kDirect, kFused, kTask, kAllocate, kRelease, kReleaseNode, kEffects };
    Kind kind;
    int32_t first, count = 0;
  };

  std::vector<Instruction> instructions_;
  std::vector<Direct> directs_;
  std::vector<char*> direct_inputs_;
  std::deque<FusedRun> runs_;
  std::deque<AnyProduct> products_;
  std::vector<Task> tasks_;
  std::vector<int32_t> buffer_numbers_;  // by value; negative unless it owns one
  std::vector<Buffer> buffers_;
  std::vector<Ref<Node>> nodes_;
  std::vector<Output> outputs_;
  std::vector<ValueId> other_slots_;

  struct Input {
    ValueId value;
    int64_t span;
    bool is_written;
  };
  std::vector<Input> inputs_;

  Tensor arena_;
  std::vector<Tensor> constants_;
  std::deque<Complex<double>> numbers_;
  bool is_running_ = false, is_broken_ = false;
};

}  // namespace rushlight::compile
