// The general path of a pointwise operation: any dtypes, shapes and strides.
#include "core/dispatch.h"
#include "core/empty.h"
#include "core/geometry.h"
#include "core/promotion.h"
#include "core/tensor_iterator.h"
#include "ops/deliver.h"
#include "ops/pointwise/one_tile.h"
#include "ops/pointwise/pointwise.h"
#include "ops/pointwise/tiles.h"

namespace rushlight {
namespace {

// Below this many columns, gathering rows into one kernel call beats a call for each row.
constexpr int64_t kShortRow = 16;

// The dtype that all of the tensors have, if no operand needs promotion or a closer look.
ScalarType shared_type(const PointwiseOp& op, const Operand* inputs) {
  ScalarType shared = ScalarType::Undefined;
  Category numbers = Category::Boolean;
  for (int k = 0; k < op.arity; ++k) {
    if (!inputs[k].is_tensor()) {
      if (inputs[k].category() > numbers) numbers = inputs[k].category();
    } else if (shared == ScalarType::Undefined) {
      shared = inputs[k].impl()->dtype;
    } else if (shared != inputs[k].impl()->dtype) {
      return ScalarType::Undefined;
    }
  }
  const bool is_direct = !op.conditions && op.direct_types >> index_of(shared) & 1;
  return is_direct && numbers <= category(shared) ? shared : ScalarType::Undefined;
}

ScalarType common_type(const PointwiseOp& op, const Operand* inputs) {
  if (const ScalarType shared = shared_type(op, inputs); shared != ScalarType::Undefined)
    return shared;
  Promotion promotion;
  for (int k = 0; k < op.arity; ++k) {
    if (op.conditions >> k & 1) {
      const ScalarType type =
          inputs[k].is_tensor() ? inputs[k].impl()->dtype : inputs[k].scalar().type();
      RL_CHECK(type == kBool, op.name, " expected a boolean tensor as its condition, but got ",
               type);
    } else if (!(op.parameters >> k & 1)) {
      RL_CHECK(
          !(op.rules & PointwiseOp::kRefusesBools) || inputs[k].category() != Category::Boolean,
          op.name, ": a bool operand is not supported; use `~`, `^` or logical_not() on masks");
      promotion.add(inputs[k]);
    }
  }
  ScalarType common = promotion.result();
  if (op.rules & PointwiseOp::kIntegersToFloat && is_integral(common)) common = get_default_dtype();
  if (index_of(common) >= kComputeTypes || !op.kernels[index_of(kernel_type_for(common))]) {
    fail_unsupported_dtype(op.name, common);
  }
  for (int k = 0; k < op.arity; ++k) {
    const Category given = inputs[k].category();
    RL_CHECK(!(op.parameters >> k & 1) || given <= Category::Integer || given <= category(common),
             op.name, ": a ", given == Category::Complex ? "complex" : "floating point",
             " number cannot be used with tensors of dtype ", common);
  }
  return common;
}

// Feeds a kernel from the blocks of a TensorIterator.
class Feeder {
 public:
  Feeder(const PointwiseOp& op, const Operand* inputs, ScalarType common, ScalarType output_type,
         int64_t numel)
      : arity_(op.arity),
        is_streamed_(numel >= kStreamedElements),
        kernel_(op.kernels[index_of(kernel_type_for(common))]) {
    squares_ = arity_ >= 2 && !op.conditions && inputs[0].is_tensor() && inputs[1].is_tensor() &&
               inputs[0].impl() == inputs[1].impl();
    const ScalarType computed = kernel_type_for(common);
    const bool compares = op.rules & PointwiseOp::kReturnsBool;
    ports_[0] = {output_type, compares ? kBool : computed, 0};
    widest_ = element_size(output_type) > element_size(computed) ? element_size(output_type)
                                                                 : element_size(computed);
    for (int k = 0; k < arity_; ++k) {
      const ScalarType wanted = op.conditions >> k & 1 ? kBool : computed;
      const TensorImpl* input = inputs[k].is_tensor() ? inputs[k].impl() : nullptr;
      if (input && (input->numel != 1 || input->flags & TensorImpl::kMeta)) {
        ports_[k + 1] = {input->dtype, wanted, operands_++};
        if (element_size(input->dtype) > widest_) widest_ = element_size(input->dtype);
        continue;
      }
      Scalar number =
          input ? Scalar::load(inputs[k].tensor().bytes(), input->dtype) : inputs[k].scalar();
      // Narrow integers wrap first. Half-precision arithmetic keeps a number's extra digits.
      const bool rounds = compares || op.rules & PointwiseOp::kRoundsNumbers;
      if (wanted != common && wanted != kBool && (is_integral(common) || rounds)) {
        number.store(numbers_ + k, common);
        number = Scalar::load(numbers_ + k, common);
      }
      number.store(numbers_ + k, wanted);
      ports_[k + 1] = {wanted, wanted, -1};
      operands_ += input != nullptr;
    }
  }

  void operator()(char** data, const int64_t* strides, int64_t columns, int64_t rows) const {
    // Short rows are joined into one run, which lets the kernel vectorise across them.
    const bool joins_rows = columns < kShortRow && rows > 1;
    Block blocks[kMaxOperands];
    uint32_t staged = 0, repeated = 0;
    bool transposed = false, has_gaps = false;
    for (int k = 0; k <= arity_; ++k) {
      const Port& port = ports_[k];
      Block& block = blocks[k];
      if (port.operand >= 0)
        block = {data[port.operand], strides[port.operand], strides[operands_ + port.operand]};
      else block = {reinterpret_cast<char*>(const_cast<Complex<double>*>(numbers_ + k - 1)), 0, 0};
      const int64_t bytes = element_size(port.stored);
      const bool repeats = k > 0 && block.column_step == 0 && (!joins_rows || block.row_step == 0);
      if (port.stored == port.wanted &&
          (repeats || is_flat(block, columns, joins_rows ? rows : 1, bytes))) {
        repeated |= repeats << k;
      } else {
        staged |= 1u << k;
        transposed |= block.row_step == bytes && block.column_step > bytes;
        has_gaps |= block.column_step > bytes && (rows == 1 || block.row_step != 0);
      }
    }
    if (!staged) return run(blocks, repeated, columns, rows, joins_rows);
    const bool takes_turns = has_gaps && !transposed && is_streamed_;
    run_in_tiles(
        blocks, staged, repeated, columns, rows, joins_rows,
        TileShape(columns, rows, takes_turns ? kTurnsInTile * widest_ : widest_, transposed));
  }

 private:
  struct Port {
    ScalarType stored, wanted;
    int operand;  // in the iterator; negative for a value in numbers_
  };

  RL_INLINE void run(const Block* blocks, uint32_t repeated, int64_t columns, int64_t rows,
                     bool joins_rows) const {
    if (joins_rows) columns *= std::exchange(rows, 1);
    for (int64_t row = 0; row < rows; ++row) {
      const char* inputs[kMaxPointwiseInputs];
      for (int k = 0; k < arity_; ++k) inputs[k] = offset(blocks[k + 1], 0, row).data;
      kernel_(offset(blocks[0], 0, row).data, inputs, repeated >> 1, columns);
    }
  }

  RL_NOINLINE void run_in_tiles(const Block* blocks, uint32_t staged, uint32_t repeated,
                                int64_t all_columns, int64_t all_rows, bool joins_rows,
                                TileShape shape) const {
    Tile tiles[kMaxOperands];
    shape.cover(
        all_columns, all_rows, [&](int64_t column, int64_t row, int64_t columns, int64_t rows) {
          Block parts[kMaxOperands];
          for (int k = 0; k <= arity_; ++k) {
            parts[k] = offset(blocks[k], column, row);
            if (!(staged >> k & 1)) {
              if (is_streamed_ && !joins_rows) fetch_next_tile(parts[k], columns, rows);
              continue;
            }
            const Port& port = ports_[k];
            if (k == 2 && squares_) {
              parts[2] = parts[1];
              continue;
            }
            // An input that is the same in every row is still in its tile from the rows before.
            const bool is_there = row > 0 && parts[k].row_step == 0 && columns == all_columns;
            if (k > 0 && !is_there)
              gather_tile(tiles[k].data, port.wanted, parts[k], port.stored, columns, rows);
            parts[k] = {tiles[k].data, element_size(port.wanted),
                        columns * element_size(port.wanted)};
          }
          run(parts, repeated, columns, rows, joins_rows);
          if (staged & 1) {
            scatter_tile(offset(blocks[0], column, row), ports_[0].stored, tiles[0].data,
                         ports_[0].wanted, columns, rows);
          }
        });
  }

  int arity_;
  bool is_streamed_;
  bool squares_;  // the first two inputs are one tensor, which is gathered once
  int operands_ = 1;
  int64_t widest_;
  PointwiseKernel kernel_;
  Port ports_[kMaxOperands];
  Complex<double> numbers_[kMaxPointwiseInputs];
};

RL_NOINLINE void warn_of_shape(const PointwiseOp& op, const Operand* inputs, const Tensor& out) {
  Dims sizes;
  for (int k = 0; k < op.arity; ++k) {
    if (inputs[k].is_tensor() && inputs[k].tensor().sizes() != sizes)
      sizes = broadcast_shapes(sizes, inputs[k].tensor().sizes(), op.name);
  }
  warn_if_resized(out, sizes, op.name);
}

}  // namespace

Tensor compute_pointwise_strided(const PointwiseOp& op, const Operand* inputs,
                                 Destination destination) {
  if (destination.tensor && !destination.in_place) warn_of_shape(op, inputs, *destination.tensor);
  const ScalarType common = common_type(op, inputs);
  if (Tensor small = compute_in_one_tile(op, inputs, common, destination.tensor); small.defined()) {
    return small;
  }
  ScalarType result_type = op.rules & PointwiseOp::kReturnsReal ? to_real(common) : common;
  if (op.rules & PointwiseOp::kReturnsBool) result_type = kBool;
  Tensor output;
  if (destination.tensor) {
    output = *destination.tensor;
    RL_CHECK(can_cast(result_type, output.dtype()), op.name, ": result type ", result_type,
             " can't be cast to the desired output type ", output.dtype());
    // The result is rounded to its own dtype before it is cast to another.
    if (output.dtype() != result_type && result_type != kernel_type_for(result_type) &&
        !destination.in_place) {
      const Tensor result = compute_pointwise_strided(op, inputs, {});
      // The warning has been given.
      if (output.sizes() != result.sizes()) resize_strided(output, {0}, {1});
      return deliver(result, output, op.name);
    }
  }
  TensorIteratorConfig config(op.name);
  config.check_all_same_dtype(false)
      .resize_outputs(!destination.in_place)
      .declare_static_dtype(result_type);
  config.add_output(output);
  bool has_tensor = false;
  for (int k = 0; k < op.arity; ++k) {
    if (inputs[k].is_tensor()) config.add_input(inputs[k].tensor());
    has_tensor |= inputs[k].is_tensor();
  }
  if (!has_tensor && output.defined()) resize_strided(output, {}, {});
  const TensorIterator iterator = config.build();
  iterator.for_each(Feeder(op, inputs, common, iterator.dtype(), iterator.numel()));
  return iterator.output();
}

}  // namespace rushlight
