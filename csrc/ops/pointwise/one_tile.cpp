#include "ops/pointwise/one_tile.h"

#include "core/empty.h"
#include "ops/elements.h"
#include "ops/pointwise/tiles.h"

namespace rushlight {
namespace {

constexpr int kMostDims = TensorImpl::kInlineDims;

// The broadcast shape, aligned to the end of the array.
struct SmallShape {
  int64_t sizes[kMostDims] = {1, 1, 1, 1, 1};
  int ndim = 0;

  bool include(const TensorImpl* tensor) {
    if (tensor->ndim > kMostDims || tensor->numel == 0 || tensor->numel > kTileBytes) return false;
    if (tensor->ndim > ndim) ndim = tensor->ndim;
    int64_t* own = sizes + kMostDims - tensor->ndim;
    for (int d = 0; d < tensor->ndim; ++d) {
      if (own[d] == 1) own[d] = tensor->shape[d];
      else if (tensor->shape[d] != 1 && tensor->shape[d] != own[d]) return false;
    }
    return true;
  }

  IntArrayRef dims() const { return {sizes + kMostDims - ndim, ndim}; }

  // The tensor as rows of the last dimension, if its other dimensions step evenly and more slowly.
  bool as_rows(const TensorImpl* tensor, Block& block) const {
    const int64_t bytes = element_size(tensor->dtype), *strides = tensor->shape + tensor->ndim;
    const auto step = [&](int back) {
      const int d = tensor->ndim - back;
      return d < 0 || tensor->shape[d] == 1 ? 0 : strides[d] * bytes;
    };
    block = {tensor->storage->data + tensor->byte_offset, step(1), 0};
    int64_t rows = 1;
    for (int back = 2; back <= ndim; ++back) {
      const int64_t size = sizes[kMostDims - back];
      if (size == 1) continue;
      if (rows == 1) block.row_step = step(back);
      else if (step(back) != block.row_step * rows) return false;
      rows *= size;
    }
    return block.row_step == 0 || block.row_step > block.column_step;
  }
};

}  // namespace

Tensor compute_in_one_tile(const PointwiseOp& op, const Operand* inputs, ScalarType common,
                           const Tensor* output) {
  if (!(op.direct_types >> index_of(common) & 1)) return {};
  SmallShape shape;
  int64_t widest = element_size(common);
  for (int k = 0; k < op.arity; ++k) {
    if (!inputs[k].is_tensor()) continue;
    const TensorImpl* input = inputs[k].impl();
    if (input->flags & TensorImpl::kMeta || !shape.include(input)) return {};
    if (output && input != output->impl() && may_share_memory(input, output->impl())) return {};
    if (element_size(input->dtype) > widest) widest = element_size(input->dtype);
  }
  const int64_t columns = shape.sizes[kMostDims - 1];
  const int64_t rows = product(IntArrayRef(shape.sizes, kMostDims - 1));
  if (rows > kTileBytes || columns * rows * widest > kTileBytes) return {};
  const ScalarType result_type = op.rules & PointwiseOp::kReturnsBool ? kBool : common;
  if (output && (output->dtype() != result_type || !output->is_contiguous() || output->is_meta() ||
                 output->sizes() != shape.dims())) {
    return {};
  }

  Tile tiles[kMaxPointwiseInputs];
  const char* pointers[kMaxPointwiseInputs];
  uint32_t repeated = 0;
  for (int k = 0; k < op.arity; ++k) {
    const ScalarType wanted = op.conditions >> k & 1 ? kBool : common;
    pointers[k] = tiles[k].data;
    if (!inputs[k].is_tensor()) {
      inputs[k].scalar().store(tiles[k].data, wanted);
      repeated |= 1u << k;
      continue;
    }
    const ScalarType stored = inputs[k].impl()->dtype;
    Block block;
    if (!shape.as_rows(inputs[k].impl(), block)) return {};
    const bool repeats = block.column_step == 0 && block.row_step == 0;
    repeated |= repeats << k;
    // One column is read as one row.
    const int64_t length = repeats ? 1 : columns == 1 ? rows : columns;
    const int64_t lines = repeats || columns == 1 ? 1 : rows;
    if (columns == 1) block.column_step = block.row_step;
    if (stored == wanted && (repeats || is_flat(block, length, lines, element_size(stored)))) {
      pointers[k] = block.data;
    } else {
      gather_tile(tiles[k].data, wanted, block, stored, length, lines);
    }
  }
  Tensor result = output ? *output : allocate(shape.dims(), result_type);
  op.kernels[index_of(common)](result.unchecked_bytes(), pointers, repeated, columns * rows);
  return result;
}

}  // namespace rushlight
