// One level of forward mode. A dual tensor is an ordinary one, whose tangent the level keeps: so
// reverse mode sees it as it is, and when the level ends it goes on as its primal.
//
// A tangent is never written to. That of a view belongs to its root, the tensor that it is a view
// of, and is worked out again once the root has been given another. The rules for elementwise and
// linear operations are here; `_dispatch/tangents` has the rest.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "transforms/gate.h"

namespace rushlight {

class Tangents {
 public:
  // Whether the level knows the tensor or its base. It runs no Python code.
  bool concern(const Tensor& tensor) const;
  // Undefined for none.
  Tensor of(const Tensor& tensor, Handler& level);
  Tensor root_of(const Tensor& tensor) const;
  // An undefined tangent hides that of the tensor's base.
  void set_own(const Tensor& tensor, Tensor tangent);
  void set_of_view(const Tensor& view, Tensor tangent, Tensor root);
  void clear();

 private:
  struct Entry {
    Tensor tensor, tangent;
    Tensor root;     // undefined if the tangent is the tensor's own
    uint64_t stamp;  // of the root's tangent

    // Roughly the bytes that it keeps alive. A meta tensor's could overflow a sum.
    int64_t weight() const {
      return (1 << 12) + (root.defined() ? 0 : std::min(tensor.nbytes(), int64_t{1} << 40));
    }
  };

  static constexpr int64_t kLeastWeightToPrune = 1 << 20;

  const Entry* find(const Tensor& tensor) const;
  void put(Entry entry);
  void prune();

  std::unordered_map<const TensorImpl*, Entry> entries_;
  uint64_t last_stamp_ = 0;
  int64_t weight_ = 0, weight_to_prune_ = kLeastWeightToPrune;
};

struct DualLevel {
  Handler handler;
  Tangents* tangents;  // owned
};

PyObject* handle_dual(Handler& self, const Overload& overload, const Arguments& arguments);

}  // namespace rushlight
