// Reduces large inputs a piece at a time, on several threads, casting or gathering only that piece.
#include "core/dispatch.h"
#include "kernels/copy.h"
#include "kernels/counts.h"
#include "ops/reductions/reduction.h"

namespace rushlight {
namespace {

template <class T>
void multiply_lines(const kernels::Reduce& job) {
  const auto [outer, length, inner] = job.extents;
  const T* in = reinterpret_cast<const T*>(job.input);
  T* out = reinterpret_cast<T*>(job.results);
  for (int64_t line = 0; line < outer * inner; ++line) {
    const T* first = in + line / inner * length * inner + line % inner;
    out[line] = length > 0 ? first[0] : T(1);
    for (int64_t i = 1; i < length; ++i) out[line] *= first[i * inner];
  }
}

constexpr int64_t kColumns = 4096;

// The dtypes that elements pass through before the one that they are reduced in.
struct Casts {
  ScalarType stored, rounded;
  int64_t step = 1;  // from one stored element to the next

  int64_t step_bytes() const { return step * element_size(stored); }
};

// Casts one piece of the input at a time, so that the whole is never held in a wider dtype.
class Widener {
 public:
  Widener(Casts casts, ScalarType wide) : casts_(casts), wide_(wide) {}

  // `rows` runs of `columns` elements, `step` apart, as runs that are `width` apart.
  const char* widen(const char* from, int64_t rows, int64_t columns, int64_t step, int64_t width) {
    if (is_idle()) return from;
    widened_.reserve(rows * width);
    char* to = reinterpret_cast<char*>(widened_.data());
    if (columns == step) columns *= std::exchange(rows, 1);
    for (int64_t row = 0; row < rows; ++row) {
      cast(to + row * width * element_size(wide_), from + row * step * casts_.step_bytes(),
           columns);
    }
    return to;
  }

  void reduce(kernels::Reduce piece) {
    if (!is_idle()) {
      Extents& extents = piece.extents;
      // The last tile is as wide as the others, or the kernel would round it another way.
      const int64_t width = piece.columns < extents.inner ? kColumns : extents.inner;
      piece.input =
          widen(piece.input, extents.outer * extents.length, piece.columns, extents.inner, width);
      extents.inner = width;
    }
    kernels::reduce(piece);
  }

 private:
  bool is_idle() const {
    return casts_.stored == wide_ && casts_.rounded == wide_ && casts_.step == 1;
  }

  void cast(char* to, const char* from, int64_t count) {
    if (casts_.step != 1) {
      const bool is_all = casts_.stored == wide_ && casts_.rounded == wide_;
      if (!is_all) gathered_.reserve(count);
      char* dense = is_all ? to : reinterpret_cast<char*>(gathered_.data());
      const int64_t bytes = element_size(casts_.stored);
      kernels::copy_block(kernels::Block{dense, bytes, 0},
                          kernels::Block{const_cast<char*>(from), casts_.step_bytes(), 0}, count, 1,
                          bytes);
      if (is_all) return;
      from = dense;
    }
    if (casts_.rounded == wide_ || casts_.rounded == casts_.stored)
      return kernels::cast_elements(to, wide_, from, casts_.stored, count);
    rounded_.reserve(count);
    char* between = reinterpret_cast<char*>(rounded_.data());
    kernels::cast_elements(between, casts_.rounded, from, casts_.stored, count);
    kernels::cast_elements(to, wide_, between, casts_.rounded, count);
  }

  Casts casts_;
  ScalarType wide_;
  SmallVector<int64_t, 1> widened_, rounded_, gathered_;
};

// The part of `job`, whose input is as `casts` has it, that starts at this place.
kernels::Reduce starting_at(kernels::Reduce job, Casts casts, int64_t slab, int64_t row,
                            int64_t column) {
  const int64_t size = element_size(job.dtype), line = slab * job.extents.inner + column;
  job.input +=
      ((slab * job.extents.length + row) * job.extents.inner + column) * casts.step_bytes();
  job.results += line * size;
  if (job.centers) job.centers += line * size;
  return job;
}

// Where slabs are cut depends only on the shape, so the threads' number cannot change a result.
void reduce_in_pieces(const kernels::Reduce& job, Casts casts) {
  constexpr int64_t kFewestRows = 128;
  const Extents extents = job.extents;
  const int64_t rows = grain_for(smaller(extents.inner, kGrainSize / kFewestRows));
  const int64_t bands = pieces_of(extents.length, rows), tiles = pieces_of(extents.inner, kColumns);
  const Tensor partial =
      bands > 1 ? allocate({extents.outer, bands, extents.inner}, job.dtype) : Tensor();
  char* const target = bands > 1 ? partial.bytes() : job.results;
  const int64_t work = smaller(rows, extents.length) * smaller(kColumns, extents.inner);
  parallel_pass(extents.outer * bands * tiles, grain_for(work), [&](int64_t first, int64_t last) {
    Widener widener(casts, job.dtype);
    for (int64_t task = first; task < last; ++task) {
      const int64_t band = task / tiles, row = band % bands * rows,
                    column = task % tiles * kColumns;
      kernels::Reduce piece = starting_at(job, casts, band / bands, row, column);
      piece.results = target + (band * extents.inner + column) * element_size(job.dtype);
      piece.extents = {1, smaller(rows, extents.length - row), extents.inner};
      piece.columns = smaller(kColumns, extents.inner - column);
      if (bands > 1) piece.divisor = 1;
      widener.reduce(piece);
    }
  });
  if (bands == 1) return;
  kernels::reduce(kernels::Reduce{combiner_of(job.reducer),
                                  job.dtype,
                                  job.results,
                                  target,
                                  nullptr,
                                  {extents.outer, bands, extents.inner},
                                  extents.inner,
                                  job.divisor});
}

// A long slab is cut into pieces, and short ones go several to a piece.
void reduce_large(const kernels::Reduce& job, Casts casts) {
  if (job.extents.slab() >= 2 * kGrainSize) return reduce_in_pieces(job, casts);
  for_each_slab(job.extents, [&](int64_t first, int64_t count) {
    kernels::Reduce piece = starting_at(job, casts, first, 0, 0);
    piece.extents.outer = count;
    Widener(casts, job.dtype).reduce(piece);
  });
}

// Writes the extreme of each line of `piece`, and its place. The lines are short enough to be in
// the cache when they are read again.
void reduce_and_locate(kernels::Reduce piece, Casts casts, int64_t* places) {
  const auto [outer, length, inner] = piece.extents;
  Widener widener(casts, piece.dtype);
  piece.input = widener.widen(piece.input, outer * length, inner, inner, inner);
  kernels::reduce(piece);
  kernels::locate(places, piece.input, piece.results, piece.dtype, piece.extents);
}

// The same for long rows, as the extreme of the extremes of their bands.
void locate_in_long_rows(const kernels::Reduce& job, Casts casts, int64_t* places) {
  const int64_t rows = job.extents.outer, length = job.extents.length;
  const int64_t bands = pieces_of(length, kGrainSize), size = element_size(job.dtype);
  const Tensor partial = allocate({2, rows * bands}, kLong);
  int64_t* offsets = partial.data_ptr<int64_t>();
  char* extremes = reinterpret_cast<char*>(offsets + rows * bands);
  parallel_pass(rows * bands, 1, [&](int64_t band, int64_t) {
    const int64_t start = band % bands * kGrainSize;
    kernels::Reduce piece = starting_at(job, casts, band / bands, start, 0);
    piece.results = extremes + band * size;
    piece.extents = {1, smaller(length - start, kGrainSize), 1};
    reduce_and_locate(piece, casts, offsets + band);
  });
  kernels::Reduce among_bands = job;
  among_bands.input = extremes;
  among_bands.extents.length = bands;
  reduce_and_locate(among_bands, {job.dtype, job.dtype}, places);
  for (int64_t row = 0; row < rows; ++row)
    places[row] = places[row] * kGrainSize + offsets[row * bands + places[row]];
}

// Finds the targets of one long slab, a band of rows at a time, until none is missing.
template <class T>
void locate_in_bands(int64_t* places, const char* input, const T* targets, Casts casts,
                     ScalarType wide, const Extents& extents) {
  const int64_t inner = extents.inner, rows = pieces_of(kGrainSize, inner);
  Widener widener(casts, wide);
  SmallVector<int64_t, 1> found(inner);
  for (int64_t column = 0; column < inner; ++column) places[column] = -1;
  for (int64_t row = 0, missing = inner; missing > 0; row += rows) {
    const int64_t count = smaller(rows, extents.length - row);
    const char* band =
        widener.widen(input + row * inner * casts.step_bytes(), count, inner, inner, inner);
    kernels::locate(found.data(), band, reinterpret_cast<const char*>(targets), wide,
                    Extents{1, count, inner});
    for (int64_t column = 0; column < inner; ++column) {
      const T x = reinterpret_cast<const T*>(band)[found[column] * inner + column];
      // If another thread has overwritten a target, nothing matches.
      if (places[column] < 0 && (x == targets[column] || x != x || row + count == extents.length))
        places[column] = row + found[column], --missing;
    }
  }
}

}  // namespace

void Lines::reduce_large_or_complex(kernels::Reduce job) {
  if (is_complex(job.dtype)) {
    if (job.reducer == Reducer::Product) {
      return dispatch<kComplexTypes>(job.dtype, "prod", [&]<class T>() {
        run_serially(job.extents.outer * job.extents.slab(), [&] { multiply_lines<T>(job); });
      });
    }
    // The real and imaginary parts are reduced apart.
    job.dtype = to_real(job.dtype);
    job.columns = job.extents.inner *= 2;
  }
  reduce_large(job, {job.dtype, job.dtype});
}

Tensor Lines::reduce_widened(ScalarType rounded, ScalarType wide, Reducer reducer, bool keepdim,
                             double divisor) const {
  Tensor results = allocate_results(wide, keepdim);
  const Casts casts{elements().dtype(), rounded, step_};
  const kernels::Reduce job{reducer, wide,    results.bytes(), elements().bytes(),
                            nullptr, extents, extents.inner,   divisor};
  reduce_large(job, casts);
  return results;
}

std::tuple<Tensor, Tensor> Lines::locate_widened(ScalarType wide, Reducer reducer,
                                                 bool keepdim) const {
  const int64_t inner = extents.inner;
  const bool is_long = extents.slab() >= 2 * kGrainSize, is_tall = is_long && inner > 1;
  Tensor values =
      is_tall ? reduce_widened(wide, wide, reducer, keepdim) : allocate_results(wide, keepdim);
  Tensor indices = allocate(values.sizes(), kLong);
  const Casts casts{elements().dtype(), wide, step_};
  const kernels::Reduce job{reducer, wide,    values.bytes(), elements().bytes(),
                            nullptr, extents, inner,          1};
  int64_t* places = indices.data_ptr<int64_t>();
  const auto do_slabs = [&](int64_t first, int64_t count) {
    kernels::Reduce piece = starting_at(job, casts, first, 0, 0);
    piece.extents.outer = count;
    if (!is_tall) return reduce_and_locate(piece, casts, places + first * inner);
    // Bools are compared as bytes.
    constexpr TypeSet kCompared = kFloatTypes | type_set(kLong, kByte);
    dispatch<kCompared>(wide == kBool ? kByte : wide, "argmax", [&]<class T>() {
      locate_in_bands(places + first * inner, piece.input, reinterpret_cast<T*>(piece.results),
                      casts, wide, extents);
    });
  };
  if (is_long && !is_tall) locate_in_long_rows(job, casts, places);
  else for_each_slab(extents, do_slabs);
  return {std::move(values), std::move(indices)};
}

}  // namespace rushlight
