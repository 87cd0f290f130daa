// Calls and derivatives that are nothing but matrix products become actions on raw memory.
#pragma once

#include "compile/action.h"

namespace rushlight::compile {

// Notes this thread's products for a scope.
class NoteProducts {
 public:
  explicit NoteProducts(std::vector<AnyProduct>& noted)
      : outer_(std::exchange(noted_products, &noted)) {
    ++product_watchers;
  }
  NoteProducts(const NoteProducts&) = delete;
  ~NoteProducts() {
    noted_products = outer_;
    --product_watchers;
  }

 private:
  std::vector<AnyProduct>* outer_;
};

// Whether it, and its derivative, do nothing to the results of their products.
bool is_plain_product(const Declaration& declared);

using Operands = std::vector<std::pair<ValueId, Tensor>>;

// An action for each product, if each reads only `inputs` and fills a whole one of `outputs`.
// Otherwise none.
std::vector<Action> as_product_actions(const Values& values,
                                       const std::vector<AnyProduct>& products,
                                       const Operands& inputs, const Operands& outputs);

}  // namespace rushlight::compile
