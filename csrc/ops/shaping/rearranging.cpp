// Copies with the elements moved, repeated or surrounded by a constant.
#include "ops/shaping/rearranging.h"

#include <cstring>

#include "autograd/record.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/parallel.h"
#include "generated/ops/copies.h"
#include "generated/ops/joining.h"
#include "generated/ops/rearranging.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"
#include "kernels/copy.h"
#include "ops/indexing/walk.h"
#include "ops/shaping/copy_elements.h"
#include "ops/spaced_elements.h"

namespace rushlight {
namespace {

int64_t clamped(int64_t value, int64_t lowest, int64_t highest) {
  return value < lowest ? lowest : value > highest ? highest : value;
}

Tensor triangle(const Tensor& input, int64_t diagonal, bool upper, const char* operation) {
  RL_CHECK(input.dim() >= 2, operation,
           ": input tensor must have at least 2 dimensions, not shape ", input.sizes());
  Tensor result = allocate(input.sizes(), input.dtype(), input.device());
  if (result.numel() == 0 || result.is_meta()) return result;
  const int64_t rows = input.size(-2), columns = input.size(-1), bytes = input.element_size();
  diagonal = clamped(diagonal, -rows, columns);
  // Of long rows, only the part that is kept is read.
  const int64_t step = columns >= 64 ? even_step(input) * bytes : 0;
  if (step == 0) copy_elements(result, input);
  char *to = result.bytes(), *from = input.bytes();
  parallel_pass(result.numel() / columns, grain_for(columns), [=](int64_t first, int64_t last) {
    for (int64_t row = first, i = first % rows; row < last; ++row, i = i + 1 < rows ? i + 1 : 0) {
      const int64_t edge = clamped(i + diagonal + !upper, 0, columns), start = row * columns;
      const int64_t kept = start + (upper ? edge : 0), count = upper ? columns - edge : edge;
      std::memset(to + (start + (upper ? 0 : edge)) * bytes, 0, (columns - count) * bytes);
      if (step == 0 || count == 0) continue;
      kernels::copy_block(kernels::Block{to + kept * bytes, bytes, 0},
                          kernels::Block{from + kept * step, step, 0}, count, 1, bytes);
    }
  });
  return result;
}

void fill_borders(const Tensor& padded, IntArrayRef pad, Scalar value) {
  for (int64_t i = 0, dim = padded.dim() - 1; i < pad.size(); i += 2, --dim) {
    const int64_t size = padded.size(dim);
    if (pad[i] > 0) fill_elements(native::slice(padded, dim, 0, pad[i], 1), value);
    if (pad[i + 1] > 0)
      fill_elements(native::slice(padded, dim, size - pad[i + 1], size, 1), value);
  }
}

Tensor rolled(const Tensor& input, int64_t shift, int64_t dim) {
  const int64_t size = input.size(dim);
  const int64_t start = size == 0 ? 0 : (size - shift % size) % size;
  std::optional<Recording> node;
  if (should_record(input)) node.emplace("RollBackward0", input);
  Tensor result = cat({slice(input, dim, start, size), slice(input, dim, 0, start)}, dim);
  if (!node) return result;
  node->set_backward(
      [start, dim](Backward& backward) { backward.set(0, rolled(backward.grad(), start, dim)); });
  node->attach(result);
  return result;
}

}  // namespace

Tensor native::flip(const Tensor& input, IntArrayRef dims) {
  uint64_t flipped = 0;
  for (int64_t dim : dims) {
    const uint64_t bit = uint64_t{1} << wrap_dim(dim, input.dim());
    RL_CHECK(!(flipped & bit), "flip: dim ", dim, " appears multiple times in ", dims);
    flipped |= bit;
  }
  Tensor result = allocate_like(input, input.dtype(), input.device());
  if (result.numel() == 0 || result.is_meta()) return result;
  const int64_t bytes = input.element_size();
  const char* first = input.bytes();
  Walk walk;
  for (int64_t d = 0; d < input.dim(); ++d) {
    const int64_t size = input.sizes()[d], step = input.strides()[d] * bytes;
    const bool reverses = flipped >> d & 1;
    if (reverses) first += (size - 1) * step;
    walk.add({size, reverses ? -step : step, result.strides()[d] * bytes, 0});
  }
  walk.read(result.bytes(), first, bytes);
  return result;
}

Tensor roll(const Tensor& input, IntArrayRef shifts, OptionalIntArrayRef given_dims) {
  const IntArrayRef dims = given_dims ? *given_dims : IntArrayRef();
  if (dims.empty() && shifts.size() == 1) {
    const Tensor flat = rolled(flatten(input), shifts[0], 0);
    return input.dim() == 1 ? flat : view(flat, input.sizes());
  }
  RL_CHECK(!shifts.empty() && shifts.size() == dims.size(),
           "roll: shifts and dimensions must align, but got shifts ", shifts, " and dims ", dims);
  Tensor result = input;
  for (int64_t i = 0; i < dims.size(); ++i) result = rolled(result, shifts[i], dims[i]);
  return result;
}

Tensor native::repeat(const Tensor& input, IntArrayRef repeats) {
  const int64_t added = repeats.size() - input.dim(), bytes = input.element_size();
  RL_CHECK(added >= 0, "repeat: got ", repeats.size(), " counts ", repeats,
           " for a tensor of shape ", input.sizes());
  Dims sizes(repeats);
  for (int64_t d = 0; d < sizes.size(); ++d) {
    RL_CHECK(repeats[d] >= 0, "repeat: the counts ", repeats, " cannot be negative");
    RL_CHECK(d < added || !__builtin_mul_overflow(repeats[d], input.sizes()[d - added], &sizes[d]),
             "repeat: the counts ", repeats, " overflow");
  }
  Tensor result = allocate(sizes, input.dtype(), input.device());
  if (result.numel() == 0 || result.is_meta()) return result;
  Walk walk;
  for (int64_t d = 0; d < sizes.size(); ++d) {
    const int64_t size = d < added ? 1 : input.sizes()[d - added];
    const int64_t step = result.strides()[d] * bytes;
    walk.add({repeats[d], 0, size * step, 0});
    if (d >= added) walk.add({size, input.strides()[d - added] * bytes, step, 0});
  }
  walk.read(result.bytes(), input.bytes(), bytes);
  return result;
}

Tensor sum_of_tiles(const Tensor& tiled, IntArrayRef sizes, IntArrayRef repeats) {
  const int64_t added = repeats.size() - sizes.size();
  // Dimensions of one element are left out, or there could be too many.
  Dims parted, summed;
  for (int64_t d = 0; d < repeats.size(); ++d) {
    if (repeats[d] != 1) {
      summed.push_back(parted.size());
      parted.push_back(repeats[d]);
    }
    if (d >= added && sizes[d - added] != 1) parted.push_back(sizes[d - added]);
  }
  return reshape(summed.empty() ? tiled : sum(reshape(tiled, parted), IntArrayRef(summed)), sizes);
}

Tensor tile(const Tensor& input, IntArrayRef dims) {
  Dims repeats(input.dim() > dims.size() ? input.dim() - dims.size() : 0, 1);
  repeats.append(dims);
  return repeat(input, repeats);
}

Tensor native::tril(const Tensor& input, int64_t diagonal) {
  return triangle(input, diagonal, false, "tril");
}

Tensor native::triu(const Tensor& input, int64_t diagonal) {
  return triangle(input, diagonal, true, "triu");
}

Tensor native::diag_embed(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t ndim = input.dim() + 1, length = input.size(-1);
  dim1 = wrap_dim(dim1, ndim);
  dim2 = wrap_dim(dim2, ndim);
  RL_CHECK(dim1 != dim2, "diag_embed: diagonal dimensions cannot be identical ", dim1, ", ", dim2);
  int64_t side;
  RL_CHECK(offset < 0 ? !__builtin_sub_overflow(length, offset, &side)
                      : !__builtin_add_overflow(length, offset, &side),
           "diag_embed: the offset ", offset, " overflows");
  Dims sizes;
  for (int64_t d = 0, next = 0; d < ndim; ++d)
    sizes.push_back(d == dim1 || d == dim2 ? side : input.sizes()[next++]);
  Tensor result = allocate(sizes, input.dtype(), input.device());
  zero_elements(result);
  copy_to_part(native::diagonal(result, offset, dim1, dim2), input);
  return result;
}

Tensor diag(const Tensor& input, int64_t offset) {
  RL_CHECK(input.dim() == 1 || input.dim() == 2, "diag(): Supports 1D or 2D tensors. Got ",
           input.dim(), "D");
  if (input.dim() == 1) return diag_embed(input, offset);
  return clone(diagonal(input, offset), MemoryFormat::Contiguous);
}

Tensor native::constant_pad_nd(const Tensor& input, IntArrayRef pad, Scalar value) {
  RL_CHECK(pad.size() % 2 == 0 && pad.size() <= 2 * input.dim(), "pad: the padding ", pad,
           " must have two amounts for each of the last dimensions of ", input.sizes());
  value.check_fits(input.dtype());
  Dims sizes(input.sizes());
  Tensor kept = input;
  for (int64_t i = 0, dim = input.dim() - 1; i < pad.size(); i += 2, --dim) {
    const int64_t size = sizes[dim], before = pad[i], after = pad[i + 1];
    const int64_t start = -clamped(before, -INT64_MAX, 0),
                  end = size + clamped(after, -INT64_MAX, 0);
    RL_CHECK(start <= end && !__builtin_add_overflow(size, before, &sizes[dim]) &&
                 !__builtin_add_overflow(sizes[dim], after, &sizes[dim]),
             "pad: dimension ", dim, " of size ", size, " cannot be padded by ", before, " and ",
             after);
    if (end - start != size) kept = native::slice(kept, dim, start, end, 1);
  }
  Tensor result = allocate(sizes, input.dtype(), input.device(), suggest_memory_format(input));
  if (kept.numel() < 2 * kGrainSize) fill_elements(result, value);
  else fill_borders(result, pad, value);
  int64_t offset = 0;
  for (int64_t i = 0, dim = input.dim() - 1; i < pad.size(); i += 2, --dim)
    offset += clamped(pad[i], 0, INT64_MAX) * result.strides()[dim];
  copy_to_part(alias(result, kept.sizes(), result.strides(), offset * input.element_size()), kept);
  return result;
}

Dims opposite_padding(IntArrayRef pad) {
  Dims opposite(pad);
  for (int64_t& amount : opposite) amount = -amount;
  return opposite;
}

}  // namespace rushlight
