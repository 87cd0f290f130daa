#include "kernels/reduce.h"

#include "kernels/counts.h"
#include "kernels/lanes.h"

namespace rushlight::kernels::RL_ISA {
namespace {

using simd::Vec;

// A rule turns each element into a term, and combines terms.
template <class Self>
struct Rule {
  using Combiner = Self;
  static constexpr bool kIsCentered = false;
  RL_INLINE static auto term(auto x, auto) { return x; }
};
struct Sum : Rule<Sum> {
  template <class T>
  static constexpr T kIdentity = 0;
  RL_INLINE static auto combine(auto a, auto b) { return a + b; }
};
struct Product : Rule<Product> {
  template <class T>
  static constexpr T kIdentity = 1;
  RL_INLINE static auto combine(auto a, auto b) { return a * b; }
};
struct Max : Rule<Max> {
  template <class T>
  static constexpr T kIdentity = lowest<T>();
  RL_INLINE static auto combine(auto a, auto b) { return maximum(a, b); }
};
struct Min : Rule<Min> {
  template <class T>
  static constexpr T kIdentity = highest<T>();
  RL_INLINE static auto combine(auto a, auto b) { return minimum(a, b); }
};
struct Numbers : Sum {
  template <class V>
  RL_INLINE static V term(V x, V) {
    return V::from_bits(x.bits() & (x == x).raw);
  }
};
struct Magnitudes : Sum {
  RL_INLINE static auto term(auto x, auto) { return abs(x); }
};
struct Deviations : Sum {
  static constexpr bool kIsCentered = true;
  RL_INLINE static auto term(auto x, auto center) { return x - center; }
};
struct SquaredDeviations : Deviations {
  RL_INLINE static auto term(auto x, auto center) { return (x - center) * (x - center); }
};

// No accumulator takes more terms in turn than this. Longer runs are halved, so that rounding
// error grows with the logarithm of the length.
constexpr int64_t kRun = 16;
constexpr int64_t kTileBytes = 4096;

template <class T, class R>
struct Loops {
  using V = Vec<T>;
  using One = Vec<T, 1>;
  static constexpr int64_t kWidth = V::size(), kTile = kTileBytes / sizeof(T);
  static constexpr T kIdentity = R::template kIdentity<T>;

  static const T* advanced(const T* centers, int64_t count) {
    return R::kIsCentered && centers ? centers + count : nullptr;
  }
  template <class Lanes>
  RL_INLINE static Lanes center_at(const T* centers, int64_t index, int64_t count) {
    return R::kIsCentered && centers ? Lanes::load(centers + index, count) : Lanes(0);
  }

  RL_INLINE static V short_run(const T* in, int64_t length, V center) {
    V total = kIdentity;
    for (; length >= kWidth; length -= kWidth, in += kWidth) {
      total = R::combine(total, R::term(V::load(in), center));
    }
    if (length == 0) return total;
    return R::combine(total, first_lanes(R::term(V::load(in, length), center), length, kIdentity));
  }

  RL_NOINLINE static V long_run(const T* in, int64_t length, V center) {
    constexpr int64_t kStep = 4 * kWidth;
    if (length > kRun * kStep) {
      const int64_t half = (length / 2 + kStep - 1) / kStep * kStep;
      const V first = long_run(in, half, center);
      return R::combine(first, long_run(in + half, length - half, center));
    }
    V a = kIdentity, b = a, c = a, d = a;
    for (; length >= kStep; length -= kStep, in += kStep) {
      a = R::combine(a, R::term(V::load(in), center));
      b = R::combine(b, R::term(V::load(in + kWidth), center));
      c = R::combine(c, R::term(V::load(in + 2 * kWidth), center));
      d = R::combine(d, R::term(V::load(in + 3 * kWidth), center));
    }
    a = R::combine(R::combine(a, b), R::combine(c, d));
    return length == 0 ? a : R::combine(a, short_run(in, length, center));
  }

  // Rows shorter than a vector get a lane each.
  RL_NOINLINE static void tiny_rows(T* out, const T* in, const T* centers, int64_t count,
                                    int64_t length) {
    int64_t row = 0;
    if constexpr (std::is_floating_point_v<T>) {
      for (; row + kWidth <= count; row += kWidth) {
        const V center = center_at<V>(centers, row, kWidth);
        V total = kIdentity;
        for (int64_t i = 0; i < length; ++i) {
          const V x = every_nth(in + row * length + i, length);
          total = R::combine(total, R::term(x, center));
        }
        total.store(out + row);
      }
    }
    for (; row < count; ++row) {
      const One center = center_at<One>(centers, row, 1);
      One total = kIdentity;
      for (int64_t i = 0; i < length; ++i) {
        total = R::combine(total, R::term(One(in[row * length + i]), center));
      }
      out[row] = total[0];
    }
  }

  RL_INLINE static void rows(T* out, const T* in, const T* centers, int64_t count, int64_t length) {
    if (length < kWidth || length <= 4) return tiny_rows(out, in, centers, count, length);
    for (int64_t row = 0; row < count; ++row, in += length) {
      const V center = center_at<One>(centers, row, 1)[0];
      const V total =
          length <= 8 * kWidth ? short_run(in, length, center) : long_run(in, length, center);
      out[row] = reduce_lanes(total, [](auto a, auto b) { return R::combine(a, b); });
    }
  }

  RL_NOINLINE static void few_rows_down(T* out, const T* in, const T* centers, int64_t length,
                                        int64_t width, int64_t step) {
    int64_t column = 0;
    // Two vectors use up a cache line before rows that share its cache set can evict it.
    for (; column + 2 * kWidth <= width; column += 2 * kWidth) {
      const V left = center_at<V>(centers, column, kWidth);
      const V right = center_at<V>(centers, column + kWidth, kWidth);
      V a = kIdentity, b = a;
      for (int64_t i = 0; i < length; ++i) {
        a = R::combine(a, R::term(V::load(in + i * step + column), left));
        b = R::combine(b, R::term(V::load(in + i * step + column + kWidth), right));
      }
      a.store(out + column);
      b.store(out + column + kWidth);
    }
    for (; column < width; column += kWidth) {
      const int64_t count = width - column;
      const V center = center_at<V>(centers, column, count);
      V total = kIdentity;
      for (int64_t i = 0; i < length; ++i) {
        total = R::combine(total, R::term(V::load(in + i * step + column, count), center));
      }
      total.store(out + column, count);
    }
  }

  RL_NOINLINE static void merge(T* out, const T* other, int64_t width) {
    int64_t i = 0;
    for (; i + kWidth <= width; i += kWidth) {
      R::combine(V::load(out + i), V::load(other + i)).store(out + i);
    }
    for (; i < width; ++i) out[i] = R::combine(One(out[i]), One(other[i]))[0];
  }

  // `width` is at most a tile.
  RL_NOINLINE static void down(T* out, const T* in, const T* centers, int64_t length, int64_t width,
                               int64_t step) {
    if (length <= kRun) return few_rows_down(out, in, centers, length, width, step);
    const int64_t half = (length / 2 + kRun - 1) / kRun * kRun;
    T second[kTile];
    down(out, in, centers, half, width, step);
    down(second, in + half * step, centers, length - half, width, step);
    Loops<T, typename R::Combiner>::merge(out, second, width);
  }

  // Reads kWidth narrow rows as one row of whole vectors, and folds that at the end.
  RL_NOINLINE static void narrow(T* out, const T* in, const T* centers, int64_t length,
                                 int64_t inner) {
    using Combining = Loops<T, typename R::Combiner>;
    const int64_t width = kWidth * inner, whole = length / kWidth, left = length % kWidth * inner;
    T repeated[kTile], totals[kTile], rest[kTile];
    if (R::kIsCentered && centers) {
      for (int64_t i = 0; i < width; ++i)
        repeated[i] = i < inner ? centers[i] : repeated[i - inner];
      centers = repeated;
    }
    down(totals, in, centers, whole, width, width);
    few_rows_down(rest, in + whole * width, centers, 1, left, 0);
    Combining::merge(totals, rest, left);
    Combining::few_rows_down(out, totals, nullptr, kWidth, inner, inner);
  }

  RL_NOINLINE static void columns(const Reduce& job, T* out, const T* in, const T* centers) {
    const auto [outer, length, inner] = job.extents;
    for (int64_t slab = 0; slab < outer; ++slab) {
      if (inner < 2 * kWidth && length >= 4 * kWidth) {
        narrow(out, in, centers, length, inner);
      } else {
        for (int64_t first = 0; first < job.columns; first += kTile) {
          const int64_t width = job.columns - first < kTile ? job.columns - first : kTile;
          down(out + first, in + first, advanced(centers, first), length, width, inner);
        }
      }
      out += inner, in += length * inner, centers = advanced(centers, inner);
    }
  }

  RL_NOINLINE static void run(const Reduce& job) {
    T* out = reinterpret_cast<T*>(job.results);
    const T* in = reinterpret_cast<const T*>(job.input);
    const T* centers = reinterpret_cast<const T*>(job.centers);
    if (job.extents.inner == 1) rows(out, in, centers, job.extents.outer, job.extents.length);
    else if (job.extents.inner > 0) columns(job, out, in, centers);
  }
};

template <class T>
void reduce_as(const Reduce& job) {
  if (job.reducer == Reducer::Max) return Loops<T, Max>::run(job);
  if (job.reducer == Reducer::Min) return Loops<T, Min>::run(job);
  if constexpr (sizeof(T) > 1) {
    if (job.reducer == Reducer::Sum) Loops<T, Sum>::run(job);
    if (job.reducer == Reducer::Product) Loops<T, Product>::run(job);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (job.reducer == Reducer::Numbers) Loops<T, Numbers>::run(job);
    if (job.reducer == Reducer::Magnitudes) Loops<T, Magnitudes>::run(job);
    if (job.reducer == Reducer::Deviations) Loops<T, Deviations>::run(job);
    if (job.reducer == Reducer::SquaredDeviations) Loops<T, SquaredDeviations>::run(job);
    if (job.divisor == 1) return;
    T* out = reinterpret_cast<T*>(job.results);
    const int64_t count = job.extents.outer * job.columns;
    const T divisor = static_cast<T>(job.divisor);
    // These were just stored one at a time, and a vector load would wait for all of them.
    int64_t i = 0;
    for (; count > 16 && i + Vec<T>::size() <= count; i += Vec<T>::size()) {
      (Vec<T>::load(out + i) / divisor).store(out + i);
    }
    for (; i < count; ++i) out[i] /= divisor;
  }
}

template <class T>
void locate_as(int64_t* places, const char* input, const char* wanted, const Extents& extents) {
  using V = Vec<T>;
  const auto [outer, length, inner] = extents;
  const T *in = reinterpret_cast<const T*>(input), *targets = reinterpret_cast<const T*>(wanted);
  // A line that holds a NaN has NaN as its target, so any NaN is a match.
  const auto matches = [](auto x, auto target) { return (x == target) | (x != x); };
  // Arithmetic, since a branch on a match is hard to predict.
  const auto prefer = [&](int64_t place, int64_t other, T x, T target) {
    return place + ((other - place) & -static_cast<int64_t>(matches(x, target)));
  };
  for (int64_t slab = 0; slab < outer; ++slab) {
    if (inner == 1) {
      int64_t first = 0;
      while (first + V::size() < length && !matches(V::load(in + first), V(*targets)).any()) {
        first += V::size();
      }
      // Zeros in the lanes past the end can match, but only after a true match.
      const auto lanes = where(matches(V::load(in + first, length - first), V(*targets)),
                               lane_numbers<T, V::size()>(), typename V::Bits(V::size()));
      // If another thread has overwritten the target, nothing matches.
      *places = smaller(first + reduce_lanes(lanes, [](auto a, auto b) { return minimum(a, b); }),
                        length - 1);
    } else {
      for (int64_t column = 0; column < inner; ++column) places[column] = 0;
      for (int64_t i = length - 1; i >= 0; --i) {
        for (int64_t column = 0; column < inner; ++column) {
          places[column] = prefer(places[column], i, in[i * inner + column], targets[column]);
        }
      }
    }
    places += inner, targets += inner, in += length * inner;
  }
}

template <class T>
void spread_as(char* output, const char* source, const Extents& extents, T divisor) {
  using V = Vec<T>;
  const auto [outer, length, inner] = extents;
  T* out = reinterpret_cast<T*>(output);
  const T* values = reinterpret_cast<const T*>(source);
  if (inner == 0) return;
  for (int64_t slab = 0; slab < outer; ++slab, values += inner, out += length * inner) {
    if (inner == 1) {
      const V value = *values / divisor;
      for (int64_t i = 0; i < length; i += V::size()) value.store(out + i, length - i);
      continue;
    }
    for (int64_t column = 0; column < inner; column += V::size()) {
      const V value = V::load(values + column, inner - column) / divisor;
      for (int64_t i = 0; i < length; ++i) value.store(out + i * inner + column, inner - column);
    }
  }
}

}  // namespace

void reduce(const Reduce& job) {
  if (job.dtype == kFloat) reduce_as<float>(job);
  else if (job.dtype == kDouble) reduce_as<double>(job);
  else if (job.dtype == kLong) reduce_as<int64_t>(job);
  else reduce_as<uint8_t>(job);
}

void locate(int64_t* places, const char* input, const char* targets, ScalarType dtype,
            const Extents& extents) {
  if (dtype == kFloat) locate_as<float>(places, input, targets, extents);
  else if (dtype == kDouble) locate_as<double>(places, input, targets, extents);
  else if (dtype == kLong) locate_as<int64_t>(places, input, targets, extents);
  else locate_as<uint8_t>(places, input, targets, extents);
}

void count_true(int64_t* counts, const char* flags, int64_t rows, int64_t length) {
  using Words = Vec<uint64_t>;
  constexpr int64_t kStep = sizeof(Words);
  constexpr uint64_t kEvenBytes = 0x00ff00ff00ff00ff, kAllPairs = 0x0001000100010001;
  for (int64_t row = 0; row < rows; ++row, flags += length) {
    int64_t count = 0, i = 0;
    while (i + kStep <= length) {
      // Each byte of a word counts for itself, until it could overflow.
      Words bytes = 0;
      for (int turn = 0; turn < 255 && i + kStep <= length; ++turn, i += kStep) {
        bytes += (Words::Raw)((Vec<uint8_t>::load(flags + i) != 0).raw & 1);
      }
      count += sum_lanes((bytes & kEvenBytes) + (bytes >> 8 & kEvenBytes)) * kAllPairs >> 48;
    }
    for (; i < length; ++i) count += flags[i] != 0;
    counts[row] = count;
  }
}

void spread(char* output, const char* values, ScalarType dtype, const Extents& extents,
            double divisor) {
  if (dtype == kFloat) spread_as<float>(output, values, extents, static_cast<float>(divisor));
  else spread_as<double>(output, values, extents, divisor);
}

}  // namespace rushlight::kernels::RL_ISA
