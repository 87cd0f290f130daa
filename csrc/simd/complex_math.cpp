#include "simd/complex_math.h"

#include <cmath>
#include <utility>

namespace rushlight::simd::complex128 {
namespace {

using Number = Complex<double>;
using Builtin = __complex__ double;

Number times(Number z, double factor) { return {z.re * factor, z.im * factor}; }

}  // namespace

#define RL_DEFINE(name) \
  Number name(Number z) { return bit_cast<Number>(__builtin_c##name(bit_cast<Builtin>(z))); }
RL_FOR_EACH_LIBRARY_COMPLEX_FUNCTION(RL_DEFINE)
#undef RL_DEFINE

Number abs(Number z) { return std::hypot(z.re, z.im); }
Number exp2(Number z) { return exp(times(z, M_LN2)); }
Number log2(Number z) { return times(log(z), M_LOG2E); }
Number log10(Number z) { return times(log(z), M_LOG10E); }
Number rsqrt(Number z) { return Number(1) / sqrt(z); }

Number sigmoid(Number z) {
  const Number small = exp(z.re < 0 ? z : -z);
  return (z.re < 0 ? small : Number(1)) / (Number(1) + small);
}

Number sgn(Number z) {
  const double size = abs(z).re;
  return size == 0 ? Number(0) : Number(z.re / size, z.im / size);
}

Number expm1(Number z) {
  if (!(std::fabs(z.re) < 1)) return exp(z) - Number(1);
  const double half_sine = std::sin(z.im / 2);
  return {std::expm1(z.re) * std::cos(z.im) - 2 * half_sine * half_sine,
          std::exp(z.re) * std::sin(z.im)};
}

Number log1p(Number z) {
  if (!(abs(z).re < 0.5)) return log({1 + z.re, z.im});
  return {std::log1p(z.re * (2 + z.re) + z.im * z.im) / 2, std::atan2(z.im, 1 + z.re)};
}

Number power(Number base, Number exponent) {
  if (exponent == Number(0)) return 1;
  return bit_cast<Number>(__builtin_cpow(bit_cast<Builtin>(base), bit_cast<Builtin>(exponent)));
}

Number logaddexp(Number a, Number b) {
  if (a.re < b.re) std::swap(a, b);
  if (std::isinf(a.re) && a.re == b.re) return a.re < 0 ? b : log(exp(a) + exp(b));
  return a + log1p(exp(b - a));
}

}  // namespace rushlight::simd::complex128
