// Special functions, computed out of line in float64. Formulas call them as `lanewise`.
#pragma once

#include "simd/in_float64.h"

namespace rushlight::simd {

namespace float64 {
double lgamma(double x);
double digamma(double x);
double digamma_derivative(double x, double order);
double zeta(double s, double q);
double igamma(double shape, double x);
double igammac(double shape, double x);
double gamma_density(double shape, double x);
double i0(double x);
double i0e(double x);
double i1(double x);
double i1e(double x);
double orthogonal_polynomial(double x, double degree, double family);
}  // namespace float64

inline namespace RL_ISA {

RL_FOR_ONE_LANE(lgamma)
RL_FOR_ONE_LANE(digamma)
RL_FOR_ONE_LANE(digamma_derivative)
RL_FOR_ONE_LANE(zeta)
RL_FOR_ONE_LANE(igamma)
RL_FOR_ONE_LANE(igammac)
RL_FOR_ONE_LANE(gamma_density)
RL_FOR_ONE_LANE(i0)
RL_FOR_ONE_LANE(i0e)
RL_FOR_ONE_LANE(i1)
RL_FOR_ONE_LANE(i1e)
RL_FOR_ONE_LANE(orthogonal_polynomial)

}  // namespace RL_ISA
}  // namespace rushlight::simd
