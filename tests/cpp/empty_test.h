#pragma once

#include "check.h"

namespace rushlight {

TEST(empty_is_contiguous_whatever_its_sizes) {
  EXPECT(empty({}).numel() == 1 && empty({}).is_contiguous());
  EXPECT(empty({2, 0, 3}).strides() == IntArrayRef({3, 3, 1}));
  const Tensor deep = empty({2, 1, 2, 1, 2, 1, 2});
  EXPECT(deep.is_contiguous() && deep.strides() == IntArrayRef({8, 8, 4, 4, 2, 2, 1}));
}

TEST(empty_has_both_channels_last_formats) {
  const Tensor image = empty({2, 3, 4, 5}, MemoryFormat::ChannelsLast);
  EXPECT(image.strides() == IntArrayRef({60, 1, 15, 3}));
  EXPECT(image.is_contiguous(MemoryFormat::ChannelsLast) && !image.is_contiguous());
  const Tensor volume = empty({2, 3, 4, 5, 6}, MemoryFormat::ChannelsLast3d);
  EXPECT(volume.strides() == IntArrayRef({360, 1, 90, 18, 3}));
  EXPECT(volume.is_contiguous(MemoryFormat::ChannelsLast3d));
  EXPECT(raises([] { empty({2, 3, 4}, MemoryFormat::ChannelsLast); }));
}

TEST(empty_refuses_impossible_sizes) {
  static constexpr int64_t kHuge = int64_t{1} << 62;
  EXPECT(raises([] { empty({-1}); }) && raises([] { empty({kHuge, 4}); }));
  EXPECT(raises([] { empty({kHuge}); }) && raises([] { empty(Dims(kMaxDims + 1, 1)); }));
}

}  // namespace rushlight
