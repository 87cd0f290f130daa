#include "compile/undo.h"

#include <cstring>

#include "core/empty.h"
#include "ops/random/generator.h"
#include "ops/shaping/copy_elements.h"

namespace rushlight::compile {
namespace {

// The fields of a generator that are its state.
constexpr size_t kStreamStart = offsetof(GeneratorImpl, seed);
constexpr size_t kStreamBytes = offsetof(GeneratorImpl, lockers) - kStreamStart;

char* stream_of(PyObject* generator) { return reinterpret_cast<char*>(generator) + kStreamStart; }

Object handle_of(const Tensor& tensor) { return Object::borrow(tensor.object()); }

}  // namespace

void Undo::save_elements(const Tensor& tensor) {
  const Tensor copy = allocate(tensor.sizes(), tensor.dtype());
  copy_elements(copy, tensor);
  entries_.push_back(
      {Entry::kElements, handle_of(tensor), handle_of(copy), tensor.storage()->version});
}

void Undo::prepare_for(const Step& step, function_ref<Tensor(ValueId)> tensor_of) {
  if (!step.is_undone && !logs_all_) {
    is_possible_ = false;
    return;
  }
  for (ValueId id : step.written) save_elements(tensor_of(id));
  for (ValueId id : step.regraded) {
    const Tensor leaf = tensor_of(id);
    entries_.push_back({Entry::kGradient, handle_of(leaf), handle_of(leaf.grad()),
                        leaf.impl()->flags & TensorImpl::kRequiresGrad});
    // Setting an attribute leaves the old gradient's elements alone.
    const bool only_sets = !step.live && step.call.declared().kind == Kind::Graph &&
                           !step.call.declared().has(Declaration::kCallsBack);
    if (leaf.grad().defined() && !only_sets) save_elements(leaf.grad());
  }
  if (step.live) entries_.push_back({Entry::kLive, call(step.snapshot.get())});
  if (!step.generator) return;
  PyObject* generator = &step.generator->header;
  for (const Entry& entry : entries_) {
    if (entry.target.get() == generator) return;
  }
  const Tensor state = allocate({kStreamBytes}, kByte);
  step.generator->exclusively(
      0, [&] { std::memcpy(state.unchecked_bytes(), stream_of(generator), kStreamBytes); });
  entries_.push_back({Entry::kStream, Object::borrow(generator), handle_of(state)});
}

void Undo::roll_back() {
  for (; !entries_.empty(); entries_.pop_back()) {
    const Entry& entry = entries_.back();
    const Tensor &target = Tensor::in(entry.target), &saved = Tensor::in(entry.saved);
    if (entry.kind == Entry::kElements) {
      copy_elements(target, saved);
      target.storage()->version = entry.number;
    } else if (entry.kind == Entry::kGradient) {
      target.impl()->grad = Ref<TensorImpl>::borrow(saved.impl());
      target.impl()->flags = (target.impl()->flags & ~TensorImpl::kRequiresGrad) | entry.number;
    } else if (entry.kind == Entry::kStream) {
      reinterpret_cast<GeneratorImpl*>(entry.target.get())->exclusively(0, [&] {
        std::memcpy(stream_of(entry.target.get()), saved.unchecked_bytes(), kStreamBytes);
      });
    } else {
      call(entry.target.get());
    }
  }
}

}  // namespace rushlight::compile
