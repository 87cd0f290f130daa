#include "generated/ops/copies.h"

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "generated/ops/factories.h"
#include "generated/ops/views.h"
#include "ops/shaping/copy_elements.h"
#include "ops/views/views.h"

namespace rushlight {
namespace {

Tensor converted(const Tensor& input, ScalarType dtype, Device device, MemoryFormat format,
                 const char* node_name) {
  const auto compute = [&] {
    Tensor result = allocate_like(input, dtype, device, format);
    copy_elements(result, input);
    return result;
  };
  if (RL_LIKELY(!should_record(input) || !is_differentiable(dtype))) return compute();
  Recording node(node_name, input);
  node.take_batches();
  Tensor result = compute();
  node.set_backward([](Backward& backward) { backward.set(0, backward.grad()); });
  node.attach(result);
  return result;
}

}  // namespace

Tensor clone(const Tensor& input, MemoryFormat memory_format) {
  return converted(input, input.dtype(), input.device(), memory_format, "CloneBackward0");
}

Tensor contiguous(const Tensor& input, MemoryFormat memory_format) {
  if (RL_LIKELY(input.is_contiguous(memory_format))) return input;
  RL_CHECK(memory_format != MemoryFormat::Preserve, "contiguous: preserve_format is not a layout");
  return clone(input, memory_format);
}

Tensor to(const Tensor& input, std::optional<Device> device, std::optional<ScalarType> dtype,
          bool /*non_blocking: a copy on the CPU is always complete*/, bool copy,
          MemoryFormat memory_format) {
  const ScalarType wanted = dtype.value_or(input.dtype());
  const Device place = device.value_or(input.device());
  const bool keeps_layout =
      memory_format == MemoryFormat::Preserve || suggest_memory_format(input) == memory_format;
  if (!copy && wanted == input.dtype() && place == input.device() && keeps_layout) return input;
  return converted(input, wanted, place, memory_format, "ToCopyBackward0");
}

Tensor to(const Tensor& input, ScalarType dtype, bool non_blocking, bool copy,
          MemoryFormat memory_format) {
  return to(input, std::nullopt, dtype, non_blocking, copy, memory_format);
}

Tensor to(const Tensor& input, const Tensor& other, bool non_blocking, bool copy,
          MemoryFormat memory_format) {
  return to(input, other.device(), other.dtype(), non_blocking, copy, memory_format);
}

Tensor type_as(const Tensor& input, const Tensor& other) { return to(input, other); }

Tensor cpu(const Tensor& input, MemoryFormat memory_format) {
  return to(input, kCPU, std::nullopt, false, false, memory_format);
}

#define RL_CAST_METHOD(name, dtype)                              \
  Tensor name(const Tensor& input, MemoryFormat memory_format) { \
    return to(input, dtype, false, false, memory_format);        \
  }
RL_CAST_METHOD(to_bool, kBool)
RL_CAST_METHOD(to_byte, kByte)
RL_CAST_METHOD(to_char, kChar)
RL_CAST_METHOD(to_short, kShort)
RL_CAST_METHOD(to_int, kInt)
RL_CAST_METHOD(to_long, kLong)
RL_CAST_METHOD(to_half, kHalf)
RL_CAST_METHOD(to_bfloat16, kBFloat16)
RL_CAST_METHOD(to_float, kFloat)
RL_CAST_METHOD(to_double, kDouble)
RL_CAST_METHOD(to_cfloat, kComplexFloat)
RL_CAST_METHOD(to_cdouble, kComplexDouble)
#undef RL_CAST_METHOD

const Tensor& copy_(const Tensor& input, Operand other, bool /*non_blocking*/) {
  if (!other.is_tensor()) return fill_(input, other.scalar());
  check_writable(input, "copy_");
  const Tensor source = drop_leading_ones(other.tensor(), input.dim());
  if (RL_LIKELY(!should_record(input, source) || !is_differentiable(input.dtype()))) {
    copy_elements(input, source);
    bump_version(input);
    return input;
  }
  check_in_place(input, "copy_");
  // A view's old values get their zero gradient when its base's history is rewritten.
  Recording node("CopyBackwards", input.base().defined() ? Tensor() : input, source);
  node.take_batches();
  copy_elements(input, source);
  bump_version(input);
  node.set_backward([](Backward& backward) {
    if (backward.needs(0)) backward.set(0, zeros_like(backward.grad()));
    backward.set(1, backward.grad());
  });
  node.rebase(input);
  return input;
}

const Tensor& fill_(const Tensor& input, Operand value) {
  if (value.is_tensor()) {
    RL_CHECK(value.tensor().dim() == 0,
             "fill_ only supports a value tensor with no dimensions, but got shape ",
             value.tensor().sizes());
    return copy_(input, overlap(input, value.tensor()) == Overlap::None ? value.tensor()
                                                                        : clone(value.tensor()));
  }
  value.scalar().check_fits(input.dtype());
  return overwrite(input, "fill_", [&] { fill_elements(input, value.scalar()); });
}

const Tensor& zero_(const Tensor& input) {
  return overwrite(input, "zero_", [&] { zero_elements(input); });
}

}  // namespace rushlight
