// Where a level of forward mode keeps its tangents.
#include <algorithm>
#include <vector>

#include "core/callback.h"
#include "transforms/dual.h"

namespace rushlight {

const Tangents::Entry* Tangents::find(const Tensor& tensor) const {
  const auto found = entries_.find(tensor.impl());
  return found == entries_.end() ? nullptr : &found->second;
}

bool Tangents::concern(const Tensor& tensor) const {
  return is_differentiable(tensor.dtype()) &&
         (find(tensor) || (tensor.base().defined() && find(tensor.base())));
}

Tensor Tangents::root_of(const Tensor& tensor) const {
  const Entry* entry = find(tensor);
  const Tensor& root = entry ? entry->root : tensor.base();
  return root.defined() ? root : tensor;
}

Tensor Tangents::of(const Tensor& tensor, Handler& level) {
  const Entry* entry = find(tensor);
  if (entry && !entry->root.defined()) return entry->tangent;
  const Tensor root = root_of(tensor);
  const Entry* whole = find(root);
  if (!whole || !whole->tangent.defined() || !is_differentiable(tensor.dtype())) return {};
  if (entry && entry->stamp == whole->stamp) return entry->tangent;
  static Callback part_of("tangent_of_view");
  const Object part = call(part_of.get(), &level.header, tensor.object(), root.object(),
                           Tensor(whole->tangent).object());
  const Tensor tangent = is_tensor(part.get()) ? Tensor::in(part) : Tensor();
  set_of_view(tensor, tangent, root);
  return tangent;
}

void Tangents::set_own(const Tensor& tensor, Tensor tangent) {
  put({tensor, std::move(tangent), {}, ++last_stamp_});
}

void Tangents::set_of_view(const Tensor& view, Tensor tangent, Tensor root) {
  const Entry* whole = find(root);
  put({view, std::move(tangent), std::move(root), whole ? whole->stamp : 0});
}

void Tangents::put(Entry entry) {
  weight_ += entry.weight();
  // The old one dies after the table is whole again, since that can run a finaliser.
  const TensorImpl* key = entry.tensor.impl();
  std::swap(entries_[key], entry);
  if (weight_ > weight_to_prune_) prune();
}

// The table owns its tensors, so it drops those that nothing else does whenever it has grown by
// half.
void Tangents::prune() {
  std::vector<Entry> dead;
  dead.reserve(entries_.size());
  weight_ = 0;
  for (auto at = entries_.begin(); at != entries_.end();) {
    Entry& entry = at->second;
    if (Py_REFCNT(entry.tensor.object()) == 1 && !entry.tensor.impl()->weak_references) {
      dead.push_back(std::move(entry));
      at = entries_.erase(at);
    } else {
      weight_ += entry.weight();
      ++at;
    }
  }
  weight_to_prune_ = weight_ + std::max(weight_ / 2, kLeastWeightToPrune);
}

void Tangents::clear() {
  const auto dead = std::exchange(entries_, {});
  weight_ = 0;
}

}  // namespace rushlight
