// Everything that a backward pass computes, as it happens. The engine asks only while
// `node_watchers` is not zero.
#pragma once

#include "autograd/node.h"

namespace rushlight {

class PassObserver {
 public:
  virtual void ran(const Backward& backward, const Tensor* results) = 0;
  virtual void conformed(const Tensor& gradient, const Tensor& result) = 0;
  virtual void added(const Tensor& total, const Tensor& gradient, const Tensor& sum) = 0;
  // `previous` is what `leaf.grad` was.
  virtual void accumulated(const Tensor& leaf, const Tensor& previous, const Tensor& gradient) = 0;

 protected:
  ~PassObserver() = default;
};

// Makes `observer`, which may be null, that of this thread's passes for a scope.
class ObservePasses {
 public:
  explicit ObservePasses(PassObserver* observer);
  ObservePasses(const ObservePasses&) = delete;
  ~ObservePasses();

  PassObserver* outer() const { return outer_; }

 private:
  PassObserver *observer_, *outer_;
};

// The engine's steps, with this thread's observer told.
RL_COLD Tensor conform_observed(Tensor gradient, const OutputInfo& expected, int64_t batch_size,
                                const char* source);
RL_COLD void add_observed(Tensor& total, Tensor gradient, bool creates_graph);
RL_COLD void accumulate_observed(const Tensor& leaf, Tensor gradient, bool creates_graph);

}  // namespace rushlight
