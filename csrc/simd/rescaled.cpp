#include "simd/rescaled.h"

#include <cmath>

namespace rushlight::simd {
namespace {

double element(const Runs& runs, int64_t at) {
  return runs.dtype == kFloat ? reinterpret_cast<const float*>(runs.first)[at]
                              : reinterpret_cast<const double*>(runs.first)[at];
}

template <class Combine>
double fold(const Runs& runs, double total, const Combine& combine) {
  for (int64_t run = 0; run < runs.count; ++run) {
    for (int64_t i = 0; i < runs.length; ++i)
      total = combine(total, element(runs, run * runs.gap + i * runs.step));
  }
  return total;
}

double greatest_magnitude(const Runs& runs) {
  return fold(runs, 0, [](double peak, double x) {
    return std::fabs(x) > peak || x != x ? std::fabs(x) : peak;
  });
}

}  // namespace

double Moments::inverse_deviation(double epsilon) const {
  return 1 / (epsilon < 0 ? std::sqrt(deviation * deviation + epsilon)
                          : std::hypot(deviation, std::sqrt(epsilon)));
}

bool find_rescaled_norm(const Runs& runs, double ord, double& norm) {
  const auto lesser = [](double least, double x) { return std::fmin(least, std::fabs(x)); };
  const double unit = ord > 0 ? greatest_magnitude(runs) : fold(runs, INFINITY, lesser);
  if (unit == 0 || !std::isfinite(unit)) return false;
  const double sum = fold(runs, 0, [&](double total, double x) {
    const double ratio = std::fabs(x) / unit;
    return total + (ord == 2 ? ratio * ratio : std::pow(ratio, ord));
  });
  norm = unit * std::pow(sum, 1 / ord);
  return true;
}

bool find_rescaled_moments(const Runs& runs, bool centers, Moments& moments) {
  const double peak = greatest_magnitude(runs);
  if (peak == 0 || !std::isfinite(peak)) return false;
  // Dividing by a power of two is exact.
  const double unit = std::ldexp(1, std::ilogb(peak));
  const double count = static_cast<double>(runs.count * runs.length);
  double mean = 0;
  if (centers) {
    const double origin = element(runs, 0) / unit;
    const auto add = [&](double total, double x) { return total + (x / unit - origin); };
    mean = origin + fold(runs, 0, add) / count;
  }
  const double squares = fold(runs, 0, [&](double total, double x) {
    return total + (x / unit - mean) * (x / unit - mean);
  });
  moments = {mean * unit, std::sqrt(squares / count) * unit};
  return true;
}

}  // namespace rushlight::simd
