#include "autograd/pass_observer.h"

#include "autograd/accumulate.h"
#include "autograd/batches.h"
#include "autograd/inspection.h"

namespace rushlight {
namespace {

thread_local PassObserver* current = nullptr;

}  // namespace

ObservePasses::ObservePasses(PassObserver* observer)
    : observer_(observer), outer_(std::exchange(current, observer)) {
  node_watchers += observer_ != nullptr;
}

ObservePasses::~ObservePasses() {
  current = outer_;
  node_watchers -= observer_ != nullptr;
}

Tensor conform_observed(Tensor gradient, const OutputInfo& expected, int64_t batch_size,
                        const char* source) {
  Tensor result = conform_batch(gradient, expected, batch_size, source);
  if (current) current->conformed(gradient, result);
  return result;
}

// The copies of the handles keep either from being added to in place.
void add_observed(Tensor& total, Tensor gradient, bool creates_graph) {
  const Tensor previous = total;
  add_gradient(total, gradient, creates_graph);
  if (current) current->added(previous, gradient, total);
}

void accumulate_observed(const Tensor& leaf, Tensor gradient, bool creates_graph) {
  if (!current) return accumulate_into_grad(leaf, std::move(gradient), creates_graph);
  const Tensor previous = leaf.grad();
  accumulate_into_grad(leaf, gradient, creates_graph);
  current->accumulated(leaf, previous, gradient);
}

}  // namespace rushlight
