// Images whose layout the layers keep, and work in.
#pragma once

#include "core/geometry.h"

namespace rushlight {

// Whether a batch of images or volumes has no gaps and its channels last, and is not contiguous.
inline bool has_packed_channels_last(const Tensor& input) {
  if (input.is_contiguous()) return false;
  const MemoryFormat format = suggest_memory_format(input);
  return format != MemoryFormat::Contiguous && input.is_contiguous(format);
}

}  // namespace rushlight
