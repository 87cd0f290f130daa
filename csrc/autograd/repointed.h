// Tells `set_` from `.data =`, which gives a tensor another storage behind autograd's back.
#pragma once

#include <cstdint>

namespace rushlight {

// In TensorImpl::flags, from the first `set_` on: a graph that saved it before cannot use it.
inline constexpr uint32_t kRepointed = 1u << 31;

}  // namespace rushlight
