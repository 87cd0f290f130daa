#include "kernels/softmax.h"

#include "kernels/sweep.h"
#include "simd/math.h"

namespace rushlight::kernels::RL_ISA {
namespace {

template <class T>
void softmax_as(Softmax form, char* results, const char* input, const Extents& extents) {
  using V = simd::Vec<T>;
  T* out = reinterpret_cast<T*>(results);
  const T* in = reinterpret_cast<const T*>(input);
  sweep_lines<T>(extents, 0, extents.outer, [&](const auto line) __attribute__((always_inline)) {
    // The peak may miss a NaN, which then reaches the results through the sum.
    V peak = line.fold(
        lowest<T>(), [](auto a, auto b) { return at_least(a, b); }, RL_SWEEP_STEP(read(in, at)));
    if (form == Softmax::LogSumExp) peak = where(abs(peak) == highest<T>(), V(0), peak);
    const V total = sum_over(line, [&](Place at) __attribute__((always_inline)) {
      const V power = exp(read(in, at) - peak);
      if (form == Softmax::Plain) write(out, at, power);
      return power;
    });
    if (form == Softmax::Plain) {
      const V scale = V(1) / total;
      return line.each(RL_SWEEP_STEP(write(out, at, read(out, at) * scale)));
    }
    const V logarithm = log(total);
    if (form == Softmax::LogSumExp) return write(out, line.lines, peak + logarithm);
    line.each(RL_SWEEP_STEP(write(out, at, read(in, at) - peak - logarithm)));
  });
}

template <class T>
void backward_as(Softmax form, char* input_grad, const char* result_grad, const char* results,
                 const Extents& extents) {
  T* out = reinterpret_cast<T*>(input_grad);
  const T *grad = reinterpret_cast<const T*>(result_grad), *y = reinterpret_cast<const T*>(results);
  sweep_lines<T>(extents, 0, extents.outer, [&](const auto line) __attribute__((always_inline)) {
    if (form == Softmax::Plain) {
      const auto total = sum_over(line, RL_SWEEP_STEP(read(grad, at) * read(y, at)));
      line.each(RL_SWEEP_STEP(write(out, at, (read(grad, at) - total) * read(y, at))));
    } else {
      const auto total = sum_over(line, RL_SWEEP_STEP(read(grad, at)));
      line.each(RL_SWEEP_STEP(write(out, at, read(grad, at) - exp(read(y, at)) * total)));
    }
  });
}

}  // namespace

void softmax(Softmax form, char* results, const char* input, ScalarType dtype,
             const Extents& extents) {
  if (dtype == kFloat) softmax_as<float>(form, results, input, extents);
  else softmax_as<double>(form, results, input, extents);
}

void softmax_backward(Softmax form, char* input_grad, const char* grad, const char* results,
                      ScalarType dtype, const Extents& extents) {
  if (dtype == kFloat) backward_as<float>(form, input_grad, grad, results, extents);
  else backward_as<double>(form, input_grad, grad, results, extents);
}

}  // namespace rushlight::kernels::RL_ISA
