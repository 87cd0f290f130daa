#pragma once

#include <thread>

#include "check.h"

namespace rushlight {

TEST(options_fields_are_unset_until_given) {
  const TensorOptions none, some = TensorOptions().dtype(kBool).requires_grad(false);
  EXPECT(!none.has_dtype() && !none.dtype_opt() && none.dtype() == kFloat && none.device() == kCPU);
  EXPECT(some.dtype_opt() == kBool && some.has_requires_grad() && !some.requires_grad());
  EXPECT(!some.has_device() && !some.has_layout() && !some.has_pinned_memory() &&
         !some.has_memory_format());
  EXPECT(some.dtype(std::nullopt).requires_grad(std::nullopt) == none);
  EXPECT(some.over(TensorOptions(kDouble).device(kMeta)) == some.device(kMeta));
}

TEST(options_read_defaults_when_used) {
  const TensorOptions early;
  set_default_dtype(kDouble);
  const ScalarType seen = early.dtype();
  set_default_dtype(kFloat);
  EXPECT(seen == kDouble && early.dtype() == kFloat);
}

TEST(options_guards_nest_and_belong_to_one_thread) {
  const TensorOptions early;
  {
    const OptionsGuard outer(kDouble);
    {
      const OptionsGuard inner(kMeta);
      EXPECT(early.dtype() == kDouble && early.device() == kMeta &&
             TensorOptions(kInt).dtype() == kInt);
      ScalarType elsewhere = kBool;
      std::thread([&] { elsewhere = early.dtype(); }).join();
      EXPECT(elsewhere == kFloat);
    }
    EXPECT(early.dtype() == kDouble && early.device() == kCPU);
  }
  EXPECT(early.dtype() == kFloat && !TensorOptions::any_overrides());
}

TEST(options_guards_reach_factories_only) {
  const Tensor counts = ones({2}, kLong);
  const OptionsGuard guard(TensorOptions(kDouble).requires_grad(true));
  EXPECT(zeros({2}).dtype() == kDouble && zeros({2}).requires_grad());
  EXPECT(full({2}, 3).dtype() == kLong && !full({2}, 3).requires_grad());
  EXPECT((counts / 2).dtype() == kFloat && !(counts / 2).requires_grad());
}

TEST(options_are_one_word_passed_by_value) {
  static_assert(sizeof(TensorOptions) == 8 && std::is_trivially_copyable_v<TensorOptions>);
  Tensor (*const factory)(IntArrayRef, TensorOptions) = empty;
  EXPECT(factory({1}, bit_cast<TensorOptions>(bit_cast<uint64_t>(TensorOptions(kShort)))).dtype() ==
         kShort);
}

}  // namespace rushlight
