#include "compile/record.h"

namespace rushlight::compile {

Form::Form(const Tensor& tensor)
    : shape(IntArrayRef(tensor.impl()->shape, 2 * tensor.dim())),
      type(Object::borrow(reinterpret_cast<PyObject*>(Py_TYPE(tensor.object())))),
      flags(tensor.impl()->flags & kFlags),
      storage_flags(tensor.storage()->flags & kStorageFlags),
      dtype(tensor.dtype()),
      requires_grad(tensor.requires_grad()),
      is_leaf(!tensor.impl()->grad_fn) {}

int64_t Form::span() const {
  if (numel() == 0) return 0;
  int64_t last = 0;
  for (int64_t d = 0; d < sizes().size(); ++d) last += (sizes()[d] - 1) * strides()[d];
  return (last + 1) * element_size(dtype);
}

ValueId Values::find(const Tensor& tensor) const {
  const auto found = ids_.find(tensor.impl());
  return found == ids_.end() ? kNoValue : found->second;
}

ValueId Values::add(const Tensor& tensor, Value::Origin origin, ValueId source) {
  if (tensor.has(TensorImpl::kSpecial & ~TensorImpl::kLazyBits))
    throw Refusal{"a tensor is sparse, on meta, or of a class that overrides operations"};
  const ValueId id = size();
  Value value{Form(tensor), origin, id, origin == Value::kMade ? tensor.impl()->byte_offset : 0};
  value.nbytes = origin == Value::kMade ? tensor.storage()->nbytes : value.form.span();
  if (source != kNoValue) {
    value.owner = values_[source].owner;
    value.offset =
        values_[source].offset + tensor.impl()->byte_offset - tensors_[source].impl()->byte_offset;
  }
  values_.push_back(std::move(value));
  tensors_.push_back(tensor);
  ids_[tensor.impl()] = id;
  weight_ += 256 + (source == kNoValue ? tensor.storage()->nbytes : 0);
  return id;
}

ValueId Values::add_number() {
  values_.push_back({Form(), Value::kFetched, size(), 0, 0, true});
  tensors_.emplace_back();
  return size() - 1;
}

// Whenever they have grown by half, so recording takes about the memory that running does.
void Values::drop_dead_tensors() {
  constexpr int64_t kLeastWeight = 1 << 22;
  if (weight_ < std::max(weight_to_prune_, kLeastWeight)) return;
  std::vector<Tensor> dead;
  weight_ = 0;
  for (auto at = ids_.begin(); at != ids_.end();) {
    Tensor& tensor = tensors_[at->second];
    if (Py_REFCNT(tensor.object()) == 1 && values_[at->second].origin != Value::kInput) {
      dead.push_back(std::move(tensor));
      at = ids_.erase(at);
    } else {
      weight_ += 256 + (values_[at->second].origin == Value::kInput ? 0 : tensor.nbytes());
      ++at;
    }
  }
  weight_to_prune_ = weight_ + weight_ / 2;
}

void Values::drop_all_tensors() {
  ids_ = {};
  const auto dead = std::exchange(tensors_, {});
}

}  // namespace rushlight::compile
