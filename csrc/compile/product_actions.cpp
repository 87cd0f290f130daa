#include "compile/product_actions.h"

namespace rushlight::compile {
namespace {

template <class T>
std::optional<Action> as_action(const Values& values, const Product<T>& product,
                                const Operands& inputs, const std::pair<ValueId, Tensor>& output) {
  const auto& [id, result] = output;
  const int64_t elements = product.count * product.rows * product.columns;
  if (elements == 0 || product.depth == 0 ||
      result.dtype() != (sizeof(T) == 4 ? kFloat : kDouble) ||
      result.storage()->data != reinterpret_cast<char*>(product.result.data) ||
      values[id].owner != id || values[id].offset != 0 || result.numel() != elements)
    return {};
  Action action{Action::kProduct, {}, {id}};
  action.product = product;
  action.computed = result.dtype();
  action.is_needed = false;
  for (const T* data : {product.left.data, product.right.data, product.addend.data}) {
    if (!data) break;
    if (data == &kSummingOne<T>) {
      action.inputs.push_back({kNoValue, 1.0});
      continue;
    }
    // Two inputs that start at one address might not in a replay.
    ValueId found = kNoValue;
    for (const auto& [input, tensor] : inputs) {
      if (tensor.unchecked_bytes() != reinterpret_cast<const char*>(data)) continue;
      if (found != kNoValue && values[found].owner != values[input].owner) return {};
      found = input;
    }
    if (found == kNoValue) return {};
    action.inputs.push_back({found});
  }
  return action;
}

}  // namespace

bool is_plain_product(const Declaration& declared) {
  constexpr std::string_view kNames[] = {"matmul", "mm", "mv", "dot", "bmm", "linear"};
  return !declared.function && std::ranges::count(kNames, declared.identifier) > 0;
}

std::vector<Action> as_product_actions(const Values& values,
                                       const std::vector<AnyProduct>& products,
                                       const Operands& inputs, const Operands& outputs) {
  std::vector<Action> actions;
  for (size_t i = 0; i < products.size() && products.size() == outputs.size(); ++i) {
    const auto convert = [&](const auto& product) {
      return as_action(values, product, inputs, outputs[i]);
    };
    std::optional<Action> action = std::visit(convert, products[i]);
    if (!action) return {};
    actions.push_back(std::move(*action));
  }
  return actions;
}

}  // namespace rushlight::compile
