// Takes back what a replay has done, so that the function can be run from its start.
#pragma once

#include "compile/record.h"

namespace rushlight::compile {

class Undo {
 public:
  // With `logs_all`, effects are logged even after the last step that may fail.
  explicit Undo(bool logs_all) : logs_all_(logs_all) {}

  // Call this before a step that has effects. `tensor_of` gives a tensor over each one's memory.
  void prepare_for(const Step& step, function_ref<Tensor(ValueId)> tensor_of);
  bool is_possible() const { return is_possible_; }
  void roll_back();

 private:
  struct Entry {
    enum Kind : uint8_t { kElements, kGradient, kStream, kLive } kind;
    Object target, saved;
    uint32_t number;
  };

  void save_elements(const Tensor& tensor);

  bool logs_all_, is_possible_ = true;
  SmallVector<Entry, 8> entries_;
};

}  // namespace rushlight::compile
