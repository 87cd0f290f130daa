// Fourier transforms of a few short lines. NumPy's overhead alone is about one of PyTorch's calls
// (benchmarks/sweep.py).
#include "autograd/record.h"
#include "core/dispatch.h"
#include "core/empty.h"
#include "generated/ops/small_transforms.h"
#include "ops/fft/fourier.h"
#include "ops/linalg/matrices.h"
#include "ops/scratch.h"

namespace rushlight {
namespace {

using Number = FourierTransform::Number;

// Beyond this cost for all lines, NumPy's faster loops make up for its overhead.
constexpr int64_t kMostWork = 100'000;

// How a tensor holds one side of a transform.
enum class Form : uint8_t {
  kReal,
  kComplex,
  kHalf,         // the first `length / 2 + 1` numbers
  kDoubledHalf,  // the same, where each counts also for its mirror image
};

// A linear map along `dim`. A tensor's line is cut, or padded with zeros, to suit its form.
struct Transform {
  int64_t dim, length;
  Form from, to;
  bool is_inverse;
  double scale;

  Transform adjoint() const { return {dim, length, to, from, !is_inverse, scale}; }
  // How many elements of a line of `size` take part.
  int64_t used(Form form, int64_t size) const {
    const int64_t count = form == Form::kReal || form == Form::kComplex ? length : length / 2 + 1;
    return count < size ? count : size;
  }
  void weigh(Form form, Number* values) const {
    if (form != Form::kDoubledHalf) return;
    for (int64_t k = 1; 2 * k < length; ++k) values[k] += values[k];
  }
};

// Where the line at position `index` among those along `dim` starts, in elements.
int64_t line_offset(const Tensor& tensor, int64_t dim, int64_t index) {
  int64_t offset = 0;
  for (int64_t d = tensor.dim() - 1; index > 0; --d) {
    if (d == dim) continue;
    offset += index % tensor.sizes()[d] * tensor.strides()[d];
    index /= tensor.sizes()[d];
  }
  return offset;
}

// An inverse transform is a forward one between conjugates.
template <class Real>
void load_line(const Transform& transform, const Tensor& input, int64_t index, Number* values) {
  const int64_t dim = transform.dim, count = transform.used(transform.from, input.sizes()[dim]);
  const int64_t start = line_offset(input, dim, index), step = input.strides()[dim];
  if (input.is_complex()) {
    const Complex<Real>* line = elements_of<Complex<Real>>(input) + start;
    const double sign = transform.is_inverse ? -1 : 1;
    for (int64_t k = 0; k < count; ++k) values[k] = {line[k * step].re, sign * line[k * step].im};
  } else {
    const Real* line = elements_of<Real>(input) + start;
    for (int64_t k = 0; k < count; ++k) values[k] = line[k * step];
  }
  for (int64_t k = count; k < transform.length; ++k) values[k] = 0;
  transform.weigh(transform.from, values);
}

template <class Real>
void store_line(const Transform& transform, const Tensor& result, int64_t index, Number* values) {
  const int64_t dim = transform.dim, size = result.sizes()[dim];
  const int64_t start = line_offset(result, dim, index), step = result.strides()[dim];
  const int64_t count = transform.used(transform.to, size);
  const double scale = transform.scale, signed_scale = transform.is_inverse ? -scale : scale;
  transform.weigh(transform.to, values);
  if (result.is_complex()) {
    Complex<Real>* line = elements_of<Complex<Real>>(result) + start;
    // Adding zero drops the sign of a zero, which would make the angle of a real bin -pi.
    for (int64_t k = 0; k < count; ++k)
      line[k * step] = Complex<Real>(Number(values[k].re * scale, values[k].im * signed_scale + 0));
    for (int64_t k = count; k < size; ++k) line[k * step] = 0;
  } else {
    Real* line = elements_of<Real>(result) + start;
    for (int64_t k = 0; k < count; ++k) line[k * step] = static_cast<Real>(values[k].re * scale);
    for (int64_t k = count; k < size; ++k) line[k * step] = 0;
  }
}

// The result has `size` elements along the transform's dimension.
Tensor compute(const Transform& transform, const Tensor& input, int64_t size) {
  const int64_t length = transform.length;
  const bool gives_real = transform.to == Form::kReal;
  const ScalarType real = to_real(input.dtype());
  Dims shape(input.sizes());
  shape[wrap_dim(transform.dim, input.dim())] = size;
  Tensor result = allocate(shape, gives_real ? real : to_complex(real));
  const FourierTransform fourier(length);
  Scratch<Number> memory(2 * length);
  Number *values = memory.data(), *spare = values + length;
  dispatch<kFloatTypes>(real, "fft", [&]<class Real>() {
    for (int64_t i = 0, lines = result.numel() / size; i < lines; ++i) {
      load_line<Real>(transform, input, i, values);
      store_line<Real>(transform, result, i,
                       transform.from == Form::kReal ? fourier.of_real(values, spare)
                       : gives_real                  ? fourier.real_part_of(values, spare)
                                                     : fourier.of_complex(values, spare));
    }
  });
  return result;
}

Tensor compute_and_record(const Transform& transform, const Tensor& input, int64_t size) {
  if (!should_record(input)) return compute(transform, input, size);
  Recording node(transform.from == Form::kReal ? "FftR2CBackward0"
                 : transform.to == Form::kReal ? "FftC2RBackward0"
                                               : "FftC2CBackward0",
                 input);
  Tensor result = compute(transform, input, size);
  node.set_backward(
      [adjoint = transform.adjoint(), own = input.size(transform.dim)](Backward& backward) {
        backward.set(0, compute_and_record(adjoint, backward.grad(), own));
      });
  node.attach(result);
  return result;
}

}  // namespace

TensorVector small_fft(const Tensor& input, std::optional<int64_t> n, int64_t dim, bool takes_real,
                       bool gives_real, bool is_inverse, double power) {
  if (!(type_set(input.dtype()) & (kFloatTypes | kComplexTypes)) || input.is_meta() ||
      input.numel() == 0 || dim < -input.dim() || dim >= input.dim() ||
      (input.is_complex() ? takes_real : gives_real)) {
    return {};
  }
  const int64_t size = input.size(dim), length = n ? *n : gives_real ? 2 * (size - 1) : size;
  const int64_t cost = FourierTransform::cost(length);
  if (cost == 0 || input.numel() / size > kMostWork / cost) return {};
  const Form whole = input.is_complex() ? Form::kComplex : Form::kReal;
  const Transform transform = {wrap_dim(dim, input.dim()),
                               length,
                               gives_real ? Form::kDoubledHalf : whole,
                               gives_real   ? Form::kReal
                               : takes_real ? Form::kHalf
                                            : Form::kComplex,
                               is_inverse,
                               power == 0 ? 1 : __builtin_pow(length, -power)};
  return {compute_and_record(transform, input, transform.used(transform.to, length))};
}

}  // namespace rushlight
