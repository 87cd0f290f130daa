#pragma once
#include <optional>
#include "core/array_ref.h"
namespace rushlight {
// Unlike a plain std::optional, this binds to the caller's temporaries, so `0` and `{0, 1}` work.
struct OptionalIntArrayRef : std::optional<IntArrayRef> {
  OptionalIntArrayRef() = default;
  OptionalIntArrayRef(std::nullopt_t) {}
  OptionalIntArrayRef(std::optional<IntArrayRef> values) : optional(values) {}
  OptionalIntArrayRef(const int64_t& one) : optional(IntArrayRef(one)) {}
  OptionalIntArrayRef(const std::initializer_list<int64_t>& list) : optional(IntArrayRef(list)) {}
  template <class Container>
    requires requires(const Container& values) { values.data(); }
  OptionalIntArrayRef(const Container& values) : optional(IntArrayRef(values)) {}
};
}  // namespace rushlight
