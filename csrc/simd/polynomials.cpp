// Orthogonal polynomials, by their three-term recurrences.
#include <cmath>

#include "core/error.h"
#include "simd/special_functions.h"

namespace rushlight::simd::float64 {
namespace {

// rushlight.special passes these numbers.
enum Family {
  kChebyshevT,
  kChebyshevU,
  kChebyshevV,
  kChebyshevW,
  kHermiteH,
  kHermiteHe,
  kLaguerre,
  kLegendre
};

// Added to a family, moves its interval from [-1, 1] to [0, 1].
constexpr int kShifted = 8;

// A recurrence takes a step for each degree, and nothing can interrupt it.
constexpr double kMostSteps = 1e7;

double of_first_degree(Family family, double x) {
  switch (family) {
    case kChebyshevU:
    case kHermiteH: return 2 * x;
    case kChebyshevV: return 2 * x - 1;
    case kChebyshevW: return 2 * x + 1;
    case kLaguerre: return 1 - x;
    default: return x;
  }
}

// The value at degree k + 1.
double next(Family family, double x, double k, double current, double previous) {
  switch (family) {
    case kHermiteH: return 2 * (x * current - k * previous);
    case kHermiteHe: return x * current - k * previous;
    case kLaguerre: return ((2 * k + 1 - x) * current - k * previous) / (k + 1);
    case kLegendre: return ((2 * k + 1) * x * current - k * previous) / (k + 1);
    default: return 2 * x * current - previous;
  }
}

// For x from 0 to 1.
double chebyshev_by_angle(Family family, double x, double n) {
  const double angle = std::acos(x);
  switch (family) {
    case kChebyshevT: return std::cos(n * angle);
    case kChebyshevU: return x == 1 ? n + 1 : std::sin((n + 1) * angle) / std::sin(angle);
    case kChebyshevV: return std::cos((n + 0.5) * angle) / std::cos(angle / 2);
    default: return x == 1 ? 2 * n + 1 : std::sin((n + 0.5) * angle) / std::sin(angle / 2);
  }
}

}  // namespace

double orthogonal_polynomial(double x, double degree, double family_number) {
  RL_CHECK(family_number >= 0 && family_number < 2 * kShifted, "there is no family ", family_number,
           " of orthogonal polynomials");
  const auto family = static_cast<Family>(static_cast<int>(family_number) & (kShifted - 1));
  if (family_number >= kShifted) x = 2 * x - 1;
  const double n = std::trunc(degree);
  if (!(n >= 0 && n < 0x1p63)) return 0;
  if (n == 0) return 1;
  if (family <= kChebyshevW && n > 8 && std::fabs(x) <= 1) {
    if (x >= 0) return chebyshev_by_angle(family, x, n);
    const Family mirrored = family == kChebyshevV   ? kChebyshevW
                            : family == kChebyshevW ? kChebyshevV
                                                    : family;
    return (std::fmod(n, 2) == 0 ? 1 : -1) * chebyshev_by_angle(mirrored, -x, n);
  }
  double previous = 1, current = of_first_degree(family, x);
  for (double k = 1; k < n && !std::isnan(current); k += 1) {
    RL_CHECK(k < kMostSteps, "orthogonal polynomial: the degree ", n, " is above ", kMostSteps);
    const double following = next(family, x, k, current, previous);
    previous = current;
    current = following;
  }
  return current;
}

}  // namespace rushlight::simd::float64
