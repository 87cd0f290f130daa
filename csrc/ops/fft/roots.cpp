#include "ops/fft/roots.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <vector>

#include "core/empty.h"
#include "generated/ops/fourier.h"
#include "kernels/counts.h"
#include "kernels/fourier.h"
#include "ops/recent_tables.h"

namespace rushlight {
namespace {

// A root is measured from the nearest axis, so those on the axes are exact. It is the product of a
// coarse turn and a fine one, which saves all but a few sines.
class Circle {
 public:
  explicit Circle(int64_t length) : length_(length), shift_((64 - __builtin_clzll(length)) / 2) {
    for (int64_t k = 0; k < int64_t{1} << shift_; ++k) fine_.push_back(turn_by(k));
    for (int64_t k = 0; k <= length / 2; k += fine_.size()) coarse_.push_back(turn_by(k));
  }

  Complex<double> root(int64_t k) const {
    const int64_t quarters = (8 * k + length_) / (2 * length_), rest = 4 * k - quarters * length_;
    const Turn a = coarse_[std::abs(rest) >> shift_],
               b = fine_[std::abs(rest) & (fine_.size() - 1)];
    const auto cosine = static_cast<double>(a.cosine * b.cosine - a.sine * b.sine);
    const auto sine =
        static_cast<double>(a.sine * b.cosine + a.cosine * b.sine) * (rest < 0 ? -1 : 1);
    const Complex<double> root =
        quarters % 2 ? Complex<double>(-sine, -cosine) : Complex<double>(cosine, -sine);
    return quarters & 2 ? Complex<double>(-root.re, -root.im) : root;
  }

 private:
  struct Turn {
    long double cosine, sine;
  };

  // By `k / length` of a right angle.
  Turn turn_by(int64_t k) const {
    const long double angle = std::numbers::pi_v<long double> / 2 * k / length_;
    return {std::cos(angle), std::sin(angle)};
  }

  int64_t length_;
  int shift_;
  std::vector<Turn> fine_, coarse_;
};

enum class Table { kRoots, kTwiddles, kChirp };
using Key = std::tuple<int64_t, int64_t, ScalarType, Table>;

// `fill(set)` calls `set(place, gap, root)`, which puts the two parts so many numbers apart.
template <class Fill>
RootTable kept_table(const Key& key, int64_t count, const Fill& fill) {
  static auto& recent = *new RecentTables<Key, RootTable>;
  const ScalarType dtype = std::get<ScalarType>(key);
  const int64_t bytes = 2 * count * element_size(dtype);
  return recent.get(key, bytes, [&] {
    const std::shared_ptr<char[]> table(new char[bytes]);
    fill([dtype, data = table.get()](int64_t place, int64_t gap, Complex<double> root) {
      const auto write = [&]<class T>(T* parts) {
        parts[place] = T(root.re), parts[place + gap] = T(root.im);
      };
      dtype == kFloat ? write(reinterpret_cast<float*>(data))
                      : write(reinterpret_cast<double*>(data));
    });
    return table;
  });
}

}  // namespace

RootTable roots_of_unity(ScalarType dtype, int64_t length, int64_t count) {
  return kept_table({length, count, dtype, Table::kRoots}, count, [=](const auto& set) {
    const Circle circle(length);
    for (int64_t k = 0; k < count; ++k) set(2 * k, 1, circle.root(k));
  });
}

RootTable twiddles_of_matrix(ScalarType dtype, int64_t height, int64_t width) {
  constexpr int64_t kGroup = kernels::kTwiddleColumns;
  const int64_t padded = pieces_of(width, kGroup) * kGroup;
  return kept_table(
      {height, width, dtype, Table::kTwiddles}, height * padded, [=](const auto& set) {
        const Circle circle(height * width);
        for (int64_t column = 0; column < padded; ++column) {
          const int64_t within = column % kGroup, start = 2 * (column - within) * height + within;
          for (int64_t row = 0; row < height; ++row)
            set(start + 2 * kGroup * row, kGroup, circle.root(row * smaller(column, width - 1)));
        }
      });
}

RootTable chirp_and_filter(ScalarType dtype, int64_t count, int64_t padded) {
  return kept_table({count, padded, dtype, Table::kChirp}, count + padded, [=](const auto& set) {
    const Circle circle(2 * count);
    const Tensor filter = allocate(padded, kComplexDouble);
    auto* taps = filter.data_ptr<Complex<double>>();
    std::fill_n(taps, padded, 0);
    for (int64_t k = 0, square = 0; k < count; square = (square + 2 * k++ + 1) % (2 * count)) {
      const Complex<double> root = circle.root(square);
      set(2 * k, 1, root);
      taps[k] = taps[(padded - k) % padded] = {root.re, -root.im};
    }
    const Tensor spectrum = fourier_transform(filter, padded, 0, false, false, false, 1)[0];
    const auto* bins = spectrum.data_ptr<Complex<double>>();
    for (int64_t k = 0; k < padded; ++k) set(2 * (count + k), 1, bins[k]);
  });
}

}  // namespace rushlight
