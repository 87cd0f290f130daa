// Records one run of a function, as the handler beneath all others.
#pragma once

#include "autograd/pass_observer.h"
#include "compile/outline.h"
#include "compile/program.h"

namespace rushlight::compile {

class Tape final : PassObserver {
 public:
  Tape();

  // Runs the call whatever happens, and records it if it can.
  PyObject* record(Handler& handler, const Overload& overload, const Arguments& arguments);
  // What runs between these two is unseen. A replay calls `function` in its place.
  void begin_live(Handler& handler, PyObject* function, PyObject* snapshot);
  void end_live(Handler& handler);

  void refuse(Handler& handler, const std::string& reason);
  const std::string& reason() const { return reason_; }
  bool is_inside_call() const { return is_inside_call_; }
  bool has_made(const Tensor& tensor) const;
  // Null if it has been refused, even by this.
  std::unique_ptr<Program> finish(Handler& handler, ArrayRef<PyObject*> inputs,
                                  ArrayRef<PyObject*> outputs);

 private:
  struct Before;

  void ran(const Backward& backward, const Tensor* results) override;
  void conformed(const Tensor& gradient, const Tensor& result) override;
  void added(const Tensor& total, const Tensor& gradient, const Tensor& sum) override;
  void accumulated(const Tensor& leaf, const Tensor& previous, const Tensor& gradient) override;
  // Calls `tell(*outline_)` while there is one, and drops it if that refuses.
  template <class Tell>
  void tell_outline(const Tell& tell);

  void check_settings() const;
  void begin_step(const Overload& overload, const Arguments& arguments);
  void end_step(const Overload& overload, const Arguments& arguments, const Before& before,
                PyObject* result);
  void find_effects(const Overload& overload, const Arguments& arguments, const Before& before,
                    Effects& effects);
  ValueId number_result(const Tensor& tensor, Step& step);
  ValueId number_output(PyObject* output);
  std::unique_ptr<Program> make_program(ArrayRef<PyObject*> inputs, ArrayRef<PyObject*> outputs);

  Values values_;
  std::vector<Step> steps_;
  std::optional<Outline> outline_;
  std::vector<AnyProduct> products_;  // of the call or the node that is running
  std::string reason_, reason_in_pass_, reason_without_plan_;
  std::vector<std::pair<Object, int64_t>> floats_read_;  // and the step that read each
  const GradState mode_;
  const ScalarType default_dtype_;
  const uint64_t first_node_;
  bool is_inside_call_ = false, is_live_ = false, has_pass_ = false, extends_a_graph_ = false;
};

struct TapeObject {
  Handler handler;
  Tape* tape;  // owned
};

}  // namespace rushlight::compile
