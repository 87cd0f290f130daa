// The public C++ API. Include this before any other header of Rushlight.
#pragma once

#ifdef RL_CHECK
#error "include rushlight.h before Rushlight's other headers"
#endif

#include <ostream>
#include <vector>

#include "api/accessor.h"

#define RUSHLIGHT_TENSOR_METHODS "api/tensor_methods.h"

#include "autograd/engine.h"
#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "generated/api.h"
#include "simd/cpu_kernel_vec.h"

// These need the operations.
#include "api/module.h"
#include "api/tensor_operators.h"

namespace rushlight {
// Declared again for its default, which the generated header gives to the other factories.
Tensor empty(IntArrayRef size, TensorOptions options = {});
}  // namespace rushlight

namespace torch = rushlight;
namespace at = rushlight;
namespace c10 = rushlight;

// Runs a lambda with `scalar_t` naming the C++ type of `dtype`, which must be in the TypeSet.
#define RL_DISPATCH(types, dtype, name, ...) \
  ::rushlight::dispatch<types>(dtype, name, [&]<class scalar_t>() { return (__VA_ARGS__)(); })

#define AT_DISPATCH_FLOATING_TYPES(...) RL_DISPATCH(::rushlight::kFloatTypes, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) RL_DISPATCH(::rushlight::kIntegerTypes, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) \
  RL_DISPATCH(::rushlight::kIntegerTypes | ::rushlight::kFloatTypes, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_AND_COMPLEX_TYPES(...) \
  RL_DISPATCH(::rushlight::kFloatTypes | ::rushlight::kComplexTypes, __VA_ARGS__)
#define TORCH_CHECK(condition, ...) \
  RL_CHECK(condition, __VA_OPT__(__VA_ARGS__, " ", ) "(expected " #condition ")")
