// Random fills that know nothing of autograd or versions. They go in order of memory, check their
// parameters before drawing, and leave meta tensors alone. `operation` names the caller in errors.
#pragma once

#include "core/dispatch.h"
#include "core/function_ref.h"
#include "ops/random/generator.h"

namespace rushlight {

inline void check_dtype_among(TypeSet types, ScalarType dtype, const char* operation) {
  if (RL_UNLIKELY(!(types & type_set(dtype)))) fail_unsupported_dtype(operation, dtype);
}

// A run of float32 or float64 elements, read and written as doubles. A draw costs far more than
// the branch, and one loop serves both dtypes.
class Reals {
 public:
  explicit Reals(const Tensor& dense)
      : data_(dense.bytes()), is_double_(dense.dtype() == kDouble) {}

  RL_INLINE double operator[](int64_t index) const {
    return is_double_ ? static_cast<double*>(data_)[index] : static_cast<float*>(data_)[index];
  }
  RL_INLINE void set(int64_t index, double value) const {
    if (is_double_) static_cast<double*>(data_)[index] = value;
    else static_cast<float*>(data_)[index] = static_cast<float>(value);
  }

 private:
  void* data_;
  bool is_double_;
};

// `input` broadcast to `sizes`, contiguous, and in float32 if it was in half precision.
Tensor contiguous_reals(const Tensor& input, IntArrayRef sizes, const char* operation);

// Calls `check` with each element of such a tensor, unless it is on meta.
template <class Check>
void check_each(const Tensor& reals, const Check& check) {
  if (RL_UNLIKELY(reals.is_meta())) return;
  parallel_for(0, reals.numel(), kGrainSize,
               [&, values = Reals(reals)](int64_t first, int64_t last) {
                 for (int64_t i = first; i < last; ++i) check(values[i]);
               });
}

// Calls `fill` on a dense tensor of `dtype` whose elements then are, or become, those of `target`.
// It has the generator to itself, and may be without the GIL.
void fill_through(const Tensor& target, ScalarType dtype, GeneratorImpl& generator,
                  const char* operation, function_ref<void(const Tensor&)> fill);

// Sets each element of a real tensor to the double that `draw` returns.
template <class Draw>
void fill_with_draws(const Tensor& target, GeneratorImpl& generator, const char* operation,
                     const Draw& draw) {
  const bool is_narrow = widen_half(target.dtype()) == kFloat;
  fill_through(target, is_narrow ? kFloat : kDouble, generator, operation,
               [&](const Tensor& dense) {
                 const Reals values(dense);
                 for (int64_t i = 0, count = dense.numel(); i < count; ++i) values.set(i, draw());
               });
}

void fill_uniform(const Tensor& target, double low, double high, GeneratorImpl& generator,
                  const char* operation);
void fill_normal(const Tensor& target, double mean, double deviation, GeneratorImpl& generator,
                 const char* operation);
void fill_exponential(const Tensor& target, double rate, GeneratorImpl& generator,
                      const char* operation);
// Whole numbers in [low, high). Without `high`, up to the last that the dtype holds exactly.
void fill_integers(const Tensor& target, int64_t low, std::optional<int64_t> high,
                   GeneratorImpl& generator, const char* operation);
// The dtype holds every whole number from zero to this one.
int64_t last_exact_integer(ScalarType dtype, const char* operation);

}  // namespace rushlight
