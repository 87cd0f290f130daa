// What the kernels of small_matrices.h are made of.
//
// Each is written once, over a type V: `double` for one matrix, whose rows are then vectorised, or
// `Lanes` for one matrix in each lane. Both round alike. A lane that has nothing to do in a step
// is given the identity, which changes no value.
#pragma once

#include "core/small_vector.h"
#include "kernels/small_matrices.h"
#include "simd/vec.h"

namespace rushlight::kernels::RL_ISA::matrix_lanes {

using Lanes = simd::Vec<double>;
template <class V>
inline constexpr int kLanes = sizeof(V) / sizeof(double);

// `normalise` makes a matrix so large that what is below this, and has no square, counts for
// nothing.
inline constexpr double kNegligible = 0x1p-500;
inline constexpr double kRounding = 0x1p-53;

RL_INLINE double where(bool condition, double a, double b) { return condition ? a : b; }
RL_INLINE double abs(double x) { return __builtin_fabs(x); }
RL_INLINE double sqrt(double x) { return __builtin_sqrt(x); }
RL_INLINE double multiply_add(double a, double b, double c) {
  return simd::kHasFusedMultiplyAdd ? __builtin_fma(a, b, c) : a * b + c;
}
RL_INLINE bool any(bool condition) { return condition; }
RL_INLINE bool any(Lanes::Condition condition) { return condition.any(); }
RL_INLINE bool is_not(bool condition) { return !condition; }
RL_INLINE Lanes::Condition is_not(Lanes::Condition condition) { return ~condition; }

template <class V>
RL_INLINE double& in_lane(V& value, int lane) {
  return reinterpret_cast<double*>(&value)[lane];
}
template <class V>
RL_INLINE V larger(V a, V b) {
  return where(a > b, a, b);
}
template <class V>
RL_INLINE V smaller(V a, V b) {
  return where(a < b, a, b);
}
// Unlike copysign it takes -0.0 for 0.0, since the identity may turn one into the other.
template <class V>
RL_INLINE V with_sign_of(V size, V other) {
  return where(other < 0, -size, size);
}
template <class V>
RL_INLINE V length_of(V x, V y) {
  return sqrt(multiply_add(x, x, y * y));
}
// The lowest of the indices that the lanes hold.
RL_INLINE int64_t lowest_index(double index) { return static_cast<int64_t>(index); }
RL_INLINE int64_t lowest_index(Lanes indices) {
  return lowest_index(simd::reduce_lanes(indices, [](auto a, auto b) { return smaller(a, b); }));
}

// A matrix that starts as zeros. Its rows are padded to whole pieces, which loops take at once.
template <class V>
class Rows {
 public:
  static constexpr int64_t kInPiece = kLanes<V> > 1 ? 1 : kLanes<Lanes> < 4 ? 2 : 4;
  using Piece = simd::Vec<double, kInPiece * kLanes<V>>;
  static constexpr int64_t start_of_piece(int64_t column) { return column & -kInPiece; }

  const int64_t rows, columns, step;

  Rows(int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), step(start_of_piece(columns + kInPiece - 1)) {
    memory_.reserve(rows * step * kLanes<V> + 8);
    data_ = reinterpret_cast<V*>((reinterpret_cast<uintptr_t>(memory_.data()) + 63) & -64);
    if (rows > 0) clear();
  }
  Rows(const Rows&) = delete;

  RL_INLINE V& operator()(int64_t row, int64_t column) const { return data_[row * step + column]; }
  RL_INLINE V& operator[](int64_t column) const { return data_[column]; }
  RL_INLINE Piece& piece(int64_t row, int64_t column) const {
    return reinterpret_cast<Piece&>((*this)(row, column));
  }
  void clear() { std::memset(static_cast<void*>(data_), 0, rows * step * sizeof(V)); }

 private:
  SmallVector<double, 136> memory_;
  V* data_;
};

// The largest magnitude, or NaN if an element is not finite.
template <class V>
V largest_in(const Rows<V>& a) {
  // As integers, magnitudes keep their order, and those that are not finite come last.
  using Piece = typename Rows<V>::Piece;
  typename Piece::Bits bits = 0;
  for (int64_t j = 0; j < a.rows * a.step; j += a.kInPiece)
    bits = larger(abs(a.piece(0, j)).bits(), bits);
  V largest;
  if constexpr (kLanes<V> > 1) largest = V::from_bits(bits);
  else largest = bit_cast<V>(simd::reduce_lanes(bits, [](auto x, auto y) { return larger(x, y); }));
  return largest + largest * 0;
}

// The sum of products from `start` to `end`, of rows of which one is zero outside that range.
template <class V>
RL_INLINE V dot(const V* a, const V* b, int64_t start, int64_t end) {
  if (end - start < 12) {
    V total = a[start] * b[start];
    for (int64_t j = start + 1; j < end; ++j) total = multiply_add(a[j], b[j], total);
    return total;
  }
  // Both types make the same partial sums.
  using Piece = Rows<double>::Piece;
  constexpr int64_t kStep = Piece::size();
  start = Rows<double>::start_of_piece(start);
  if constexpr (kLanes<V> == 1) {
    Piece even = 0, odd = 0;
    for (int64_t j = start; j < end; j += 2 * kStep) {
      even = multiply_add(Piece::load(a + j), Piece::load(b + j), even);
      if (j + kStep >= end) break;
      odd = multiply_add(Piece::load(a + j + kStep), Piece::load(b + j + kStep), odd);
    }
    return sum_lanes(even + odd);
  } else {
    V sums[2 * kStep] = {};
    for (int64_t j = start; j < end; ++j) {
      V& sum = sums[(j - start) & (2 * kStep - 1)];
      sum = multiply_add(a[j], b[j], sum);
    }
    for (int64_t width = kStep; width > 0; width /= 2) {
      for (int64_t i = 0; i < width; ++i) sums[i] += sums[i + width];
    }
    return sums[0];
  }
}

template <class V>
void multiply_by(Rows<V>& a, V factor) {
  for (int64_t j = 0; j < a.rows * a.step; j += a.kInPiece) a.piece(0, j) *= factor;
}

RL_INLINE int64_t exponent_of(double size) { return (bit_cast<int64_t>(size) >> 52) - 1023; }
RL_INLINE double power_of_two(int64_t exponent) {
  return bit_cast<double>((exponent + 1023) << 52);
}

// Scales the largest element to about 2^400, so that squares have room both above and below.
// `unit` is the factor that undoes it. False if an element is not finite.
template <class V>
bool normalise(Rows<V>& a, V& unit) {
  V factor = largest_in(a);
  if (any(factor != factor)) return false;
  for (int lane = 0; lane < kLanes<V>; ++lane) {
    const int64_t wanted = 400 - exponent_of(in_lane(factor, lane));
    const int64_t exponent = wanted < 1000 ? wanted : 1000;
    in_lane(factor, lane) = power_of_two(exponent);
    in_lane(unit, lane) = power_of_two(-exponent);
  }
  multiply_by(a, factor);
  return true;
}

template <class V>
void reverse(V* elements, int64_t step, int64_t count, int lane) {
  for (int64_t i = 0, j = count - 1; i < j; ++i, --j)
    std::swap(in_lane(elements[i * step], lane), in_lane(elements[j * step], lane));
}

// If the matrix has any.
template <class V>
void reverse_rows(Rows<V>& a, int64_t first, int64_t count, int lane) {
  for (int64_t j = 0; a.rows > 0 && j < a.columns; ++j) reverse(&a(first, j), a.step, count, lane);
}

// The matrices that are solved together. Spare lanes repeat the last.
struct Group {
  int64_t first;
  int count;

  int64_t index(int lane) const { return first + (lane < count ? lane : count - 1); }
};

template <class V>
void load(Rows<V>& a, int64_t rows, const RealMatrices input, Group group) {
  for (int lane = 0; lane < kLanes<V>; ++lane) {
    for (int64_t i = 0, columns = a.columns; i < rows; ++i) {
      V* row = &a(i, 0);
      for (int64_t j = 0; j < columns; ++j)
        in_lane(row[j], lane) = input.get(group.index(lane), i, j);
    }
  }
}

// Writes `keys` times `unit` in ascending order, and sets where each went. Equal keys keep their
// order.
template <class V>
void store_sorted(const RealMatrices values, const Rows<V>& keys, V unit, Rows<V>& places,
                  Group group) {
  for (int64_t k = 0; k < keys.columns; ++k) {
    V place = 0, value = keys[k] * unit + 0;
    for (int64_t j = 0; j < k; ++j) place += where(keys[j] <= keys[k], V(1), V(0));
    for (int64_t j = k + 1; j < keys.columns; ++j) place += where(keys[j] < keys[k], V(1), V(0));
    places[k] = place;
    for (int lane = 0; lane < group.count; ++lane)
      values.set(group.first + lane, 0, lowest_index(in_lane(place, lane)), in_lane(value, lane));
  }
}

// Writes each row as the column at its place. Rows that have no place keep their number.
template <class V>
void store_vectors(const RealMatrices target, const Rows<V>& vectors, const Rows<V>& places,
                   Group group) {
  for (int lane = 0; lane < group.count; ++lane) {
    for (int64_t k = 0, length = vectors.columns; k < vectors.rows; ++k) {
      const int64_t place = k < places.columns ? lowest_index(in_lane(places[k], lane)) : k;
      V* vector = &vectors(k, 0);
      for (int64_t i = 0; i < length; ++i)
        target.set(group.first + lane, i, place, in_lane(vector[i], lane) + 0);
    }
  }
}

// The plane rotation that takes (x, y) to (length, 0). Its cosine is not negative.
template <class V>
struct Rotation {
  V cosine, sine, length;

  RL_INLINE Rotation(V x, V y) {
    const V squares = multiply_add(x, x, y * y), root = with_sign_of(sqrt(squares), x);
    const auto is_idle = (y == 0) | (squares < kNegligible * kNegligible);
    cosine = where(is_idle, V(1), x / root);
    sine = where(is_idle, V(0), y / root);
    length = where(is_idle, x, root);
  }

  template <class U>
  RL_INLINE void turn(U& x, U& y) const {
    const U old = x;
    x = multiply_add(old, U(cosine), y * U(sine));
    y = multiply_add(y, U(cosine), old * U(-sine));
  }

  // Turns rows `k` and `k + 1`, if there are any.
  RL_INLINE void turn_rows(Rows<V>& a, int64_t k) const {
    if (a.rows == 0) return;
    auto *upper = &a.piece(k, 0), *lower = &a.piece(k + 1, 0);
    for (const auto* end = lower; upper != end; ++upper, ++lower) turn(*upper, *lower);
  }
};

// I - scale * v v', which takes a vector to (length, 0, ...). v is 1, then its tail over `divisor`.
template <class V>
struct Reflection {
  V length, scale, divisor;

  RL_INLINE Reflection(V head, V tail_squares) {
    const auto is_idle = tail_squares < kNegligible * kNegligible;
    const V root = -with_sign_of(sqrt(multiply_add(head, head, tail_squares)), head);
    length = where(is_idle, head, root);
    scale = where(is_idle, V(0), (root - head) / root);
    divisor = where(is_idle, V(1), head - root);
  }
};

// A sequence of reflections, of which number `k` acts on the indices from `k + offset` on.
template <class V>
class Reflections {
 public:
  // They can be multiplied out into `basis_size` vectors.
  Reflections(int64_t count, int64_t size, int64_t offset, int64_t basis_size)
      : vectors_(count, size),
        scales_(1, count),
        product_(basis_size > 0 ? size : 0, basis_size),
        offset_(offset) {}

  const V* vector(int64_t k) const { return &vectors_(k, 0); }
  const auto& piece(int64_t k, int64_t column) const { return vectors_.piece(k, column); }
  V scale(int64_t k) const { return scales_[k]; }

  // Makes number `k` from the elements at `x`, which are `step` apart. Returns their signed length.
  V make(int64_t k, const V* x, int64_t step) {
    const int64_t start = k + offset_, end = vectors_.columns;
    if (start + 1 == end) return x[0];
    V* v = &vectors_(k, 0);
    v[start] = 0;
    for (int64_t i = start + 1; i < end; ++i) v[i] = x[(i - start) * step];
    const Reflection<V> reflection(x[0], dot(v, v, start + 1, end));
    for (int64_t j = vectors_.start_of_piece(start + 1); j < end; j += vectors_.kInPiece)
      vectors_.piece(k, j) /= reflection.divisor;
    v[start] = 1;
    scales_[k] = reflection.scale;
    return reflection.length;
  }

  // Reflects the columns from `first` on, and perhaps a few before it.
  void apply_to_columns(int64_t k, Rows<V>& a, int64_t first) const {
    using Piece = typename Rows<V>::Piece;
    const int64_t count = a.rows - k - offset_, step = a.step / a.kInPiece;
    const V* v = vector(k) + k + offset_;
    for (int64_t j = a.start_of_piece(first); count > 1 && j < a.columns; j += a.kInPiece) {
      Piece *column = &a.piece(k + offset_, j), amount = column[0];
      for (int64_t i = 1; i < count; ++i) amount = multiply_add(column[i * step], v[i], amount);
      amount *= -scales_[k];
      for (int64_t i = 0; i < count; ++i)
        column[i * step] = multiply_add(amount, v[i], column[i * step]);
    }
  }

  void apply_to_rows(int64_t k, Rows<V>& a, int64_t first, int64_t last) const {
    const int64_t start = k + offset_, end = a.columns;
    const V *v = vector(k), scale = -scales_[k];
    for (int64_t i = first; end - start > 1 && i < last; ++i) {
      V *row = &a(i, 0), amount = dot(row, v, start, end) * scale;
      using Piece = typename Rows<V>::Piece;
      for (int64_t j = a.start_of_piece(start); j < end; j += a.kInPiece) {
        Piece& target = reinterpret_cast<Piece&>(row[j]);
        target = multiply_add(reinterpret_cast<const Piece&>(v[j]), amount, target);
      }
    }
  }

  // Sets the rows of `basis`, if it has any, to the first columns of the product.
  void multiply_out(Rows<V>& basis) {
    if (basis.rows == 0) return;
    product_.clear();
    for (int64_t k = 0; k < basis.rows; ++k) product_(k, k) = 1;
    for (int64_t k = vectors_.rows - 1; k >= 0; --k) apply_to_columns(k, product_, k + offset_);
    for (int64_t k = 0; k < basis.rows; ++k) {
      for (int64_t i = 0; i < basis.columns; ++i) basis(k, i) = product_(i, k);
    }
  }

 private:
  Rows<V> vectors_, scales_, product_;
  const int64_t offset_;
};

// `elements` is the size of the largest matrix that a solver holds.
template <template <class> class Solver, class Problem>
bool solve_each(const Problem& problem, int64_t elements, int64_t first, int64_t last) {
  // Beyond this, a vector of matrices falls out of the caches.
  constexpr int64_t kMostElements = 8192;
  constexpr int kWidth = kLanes<Lanes>, kFewest = kWidth > 4 ? 3 : 2;
  if (last - first >= kFewest && elements * kWidth <= kMostElements) {
    Solver<Lanes> solver(problem);
    for (; last - first >= kFewest; first += kWidth) {
      if (!solver.solve({first, last - first < kWidth ? static_cast<int>(last - first) : kWidth}))
        return false;
    }
  }
  if (first >= last) return true;
  Solver<double> solver(problem);
  for (; first < last; ++first) {
    if (!solver.solve({first, 1})) return false;
  }
  return true;
}

}  // namespace rushlight::kernels::RL_ISA::matrix_lanes
