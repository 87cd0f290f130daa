// Einstein summation, as a sequence of matrix products. The first call with an equation and its
// shapes notes the steps that it takes, and later ones repeat them.
#include <bit>
#include <memory>
#include <string>

#include "generated/ops/arithmetic.h"
#include "generated/ops/products.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"

namespace rushlight {
namespace {

// A label is a letter's number, or kLetters plus a place in the ellipsis counted from its end.
constexpr int kLetters = 52, kLabels = kLetters + kMaxDims, kEllipsis = -1;
// Only this many terms compete to be multiplied next, so that planning takes linear time.
constexpr int64_t kMostCompared = 64;

using LabelSet = unsigned __int128;
using Labels = SmallVector<int8_t, 16>;

constexpr LabelSet only(int label) { return LabelSet{1} << label; }

// The factors of a matrix product must keep a common dtype through their sums. Where there is none
// to keep, narrow integers are widened as usual, or they would wrap before they are promoted.
std::optional<ScalarType> factor_dtype_of(TensorList operands) {
  const ScalarType dtype = operands[0].dtype();
  if (category(dtype) != Category::Integer) return std::nullopt;
  for (const Tensor& operand : operands) {
    if (operand.dtype() != dtype) return std::nullopt;
  }
  return dtype;
}

// Replaces the operand in `slot`.
struct Step {
  enum Kind { kDiagonal, kSelect, kSum, kSumOfFactor, kPermute, kReshape, kMultiply, kMatmul };

  Kind kind;
  int64_t slot;
  Dims values;  // dimensions, a shape, or the slot of a second factor

  Tensor result(TensorVector& slots, std::optional<ScalarType> factor_dtype) const {
    const Tensor& x = slots[slot];
    switch (kind) {
      case kDiagonal: return diagonal(x, 0, values[0], values[1]);
      case kSelect: return select(x, values[0], 0);
      case kSum: return sum(x, IntArrayRef(values));
      case kSumOfFactor: return sum(x, IntArrayRef(values), false, factor_dtype);
      case kPermute: return permute(x, values);
      case kReshape: return reshape(x, values);
      case kMultiply: return mul(x, std::exchange(slots[values[0]], Tensor()));
      default: return matmul(x, std::exchange(slots[values[0]], Tensor()));
    }
  }
};

// Its steps leave the result in the first slot.
struct Plan {
  std::string equation;
  Dims shapes;  // each operand's rank, then its sizes
  SmallVector<Step, 4> steps;
};

struct Term {
  int64_t slot;
  Labels labels;

  LabelSet set() const {
    LabelSet all = 0;
    for (int label : labels) all |= only(label);
    return all;
  }
  Labels among(LabelSet wanted) const {
    Labels chosen;
    for (int8_t label : labels) {
      if (wanted & only(label)) chosen.push_back(label);
    }
    return chosen;
  }
  int64_t position(int label) const {
    int64_t d = 0;
    while (labels[d] != label) ++d;
    return d;
  }
};

class Summation {
 public:
  Summation(std::string_view equation, TensorList operands, Plan& plan)
      : equation_(equation),
        slots_(operands),
        factor_dtype_(factor_dtype_of(operands)),
        plan_(plan) {
    const size_t arrow = equation.find("->");
    std::string_view rest = equation.substr(0, arrow);
    for (int64_t i = 0; i < operands.size(); ++i) {
      const size_t comma = rest.find(',');
      RL_CHECK((comma == rest.npos) == (i == operands.size() - 1), "einsum(): got ",
               operands.size(), " operands, which is ", comma == rest.npos ? "more" : "fewer",
               " than the equation '", equation, "' specifies");
      add_term(operands[i], rest.substr(0, comma));
      rest.remove_prefix(comma + 1);
    }
    if (arrow == equation.npos) infer_output();
    else read_output(equation.substr(arrow + 2));
  }

  Tensor run() {
    for (Term& term : terms_) drop_broadcast_dims(term);
    for (const Term& term : terms_) {
      for (int label : term.labels) ++holders_[label];
    }
    const LabelSet wanted = needed_beyond(1);
    const Step::Kind sum_kind = needs_matmul() ? Step::kSumOfFactor : Step::kSum;
    for (Term& term : terms_) sum_unneeded_dims(term, wanted, sum_kind);
    while (terms_.size() > 1) {
      const LabelSet lasting = needed_beyond(2);
      const auto [left, right] = cheapest_pair(lasting);
      contract(terms_[left], terms_[right], lasting);
      terms_.erase(right);
    }
    arrange(terms_[0], output_);
    return std::move(slots_[0]);
  }

 private:
  IntArrayRef shape_of(const Term& term) const { return slots_[term.slot].sizes(); }

  void take(Step::Kind kind, const Term& term, IntArrayRef values) {
    plan_.steps.push_back({kind, term.slot, values});
    slots_[term.slot] = plan_.steps.back().result(slots_, factor_dtype_);
  }

  void arrange(const Term& term, const Labels& order) {
    Dims dims;
    bool is_same = true;
    for (int label : order) {
      dims.push_back(term.position(label));
      is_same &= dims.back() == dims.size() - 1;
    }
    if (!is_same) take(Step::kPermute, term, dims);
  }

  // With kEllipsis for "...".
  Labels parse(std::string_view text) const {
    Labels labels;
    bool has_ellipsis = false;
    for (size_t i = 0; i < text.size(); ++i) {
      if (const char letter = text[i]; letter >= 'a' && letter <= 'z') {
        labels.push_back(static_cast<int8_t>(letter - 'a' + 26));
      } else if (letter >= 'A' && letter <= 'Z') {
        labels.push_back(static_cast<int8_t>(letter - 'A'));
      } else if (letter != ' ') {
        RL_CHECK(text.substr(i, 3) == "..." && !std::exchange(has_ellipsis, true),
                 "einsum(): invalid subscripts '", text, "' in the equation '", equation_,
                 "': they must be in [a-zA-Z], with at most one ellipsis");
        labels.push_back(kEllipsis);
        i += 2;
      }
    }
    return labels;
  }

  static Labels with_ellipsis_expanded(const Labels& written, int64_t width) {
    Labels labels;
    for (int8_t label : written) {
      if (label != kEllipsis) labels.push_back(label);
      else
        for (int64_t d = width - 1; d >= 0; --d)
          labels.push_back(static_cast<int8_t>(kLetters + d));
    }
    return labels;
  }

  void add_term(const Tensor& operand, std::string_view text) {
    const Labels written = parse(text);
    Term term = {terms_.size(),
                 with_ellipsis_expanded(written, operand.dim() + 1 - written.size())};
    RL_CHECK(term.labels.size() == operand.dim(), "einsum(): the subscripts '", text,
             "' do not match the number of dimensions of operand ", terms_.size(), ", of shape ",
             operand.sizes());
    for (int64_t d = 0; d < operand.dim(); ++d) {
      const int label = term.labels[d];
      const int64_t size = operand.sizes()[d];
      const bool is_known = seen_ & only(label);
      RL_CHECK(!is_known || size == 1 || sizes_[label] == 1 || size == sizes_[label],
               "einsum(): dimension ", d, " of operand ", terms_.size(), " has size ", size,
               ", which does not broadcast with the size ", sizes_[label], " seen before, in '",
               equation_, "'");
      if (!is_known || size != 1) sizes_[label] = size;
      repeated_ |= seen_ & only(label);
      seen_ |= only(label);
      if (label - kLetters >= ellipsis_width_) ellipsis_width_ = label - kLetters + 1;
    }
    take_diagonals(term);
    terms_.push_back(std::move(term));
  }

  void take_diagonals(Term& term) {
    for (int64_t d = 1; d < term.labels.size(); ++d) {
      const int8_t label = term.labels[d];
      const int64_t first = term.position(label);
      if (first == d) continue;
      RL_CHECK(shape_of(term)[first] == shape_of(term)[d], "einsum(): a subscript of operand ",
               terms_.size(), " is repeated, but the sizes don't match: ", shape_of(term)[first],
               " and ", shape_of(term)[d]);
      take(Step::kDiagonal, term, {first, d});
      term.labels.erase(d);
      term.labels.erase(first);
      term.labels.push_back(label);
      d = 0;
    }
  }

  void infer_output() {
    output_ = with_ellipsis_expanded({kEllipsis}, ellipsis_width_);
    for (auto once = static_cast<uint64_t>(seen_ & ~repeated_ & (only(kLetters) - 1)); once;
         once &= once - 1) {
      output_.push_back(static_cast<int8_t>(std::countr_zero(once)));
    }
    for (int label : output_) kept_ |= only(label);
  }

  void read_output(std::string_view text) {
    output_ = with_ellipsis_expanded(parse(text), ellipsis_width_);
    for (int label : output_) {
      RL_CHECK(seen_ & ~kept_ & only(label), "einsum(): an output subscript of '", equation_,
               "' appears more than once, or in no operand");
      kept_ |= only(label);
    }
  }

  // Afterwards a label has one size wherever it appears.
  void drop_broadcast_dims(Term& term) {
    for (int64_t d = term.labels.size() - 1; d >= 0; --d) {
      if (shape_of(term)[d] == sizes_[term.labels[d]]) continue;
      take(Step::kSelect, term, d);
      term.labels.erase(d);
    }
  }

  // The labels that the output has, or more than `count` terms.
  LabelSet needed_beyond(int64_t count) const {
    LabelSet needed = kept_;
    for (int label = 0; label < kLetters + ellipsis_width_; ++label) {
      if (holders_[label] > count) needed |= only(label);
    }
    return needed;
  }

  bool needs_matmul() const {
    for (int label = 0; label < kLetters + ellipsis_width_; ++label) {
      if (holders_[label] > 1 && !(kept_ & only(label)) && sizes_[label] != 1) return true;
    }
    return false;
  }

  void sum_unneeded_dims(Term& term, LabelSet needed, Step::Kind kind) {
    if (!(term.set() & ~needed)) return;
    Dims dims;
    for (int label : term.among(~needed)) dims.push_back(term.position(label));
    take(kind, term, dims);
    term.labels = term.among(needed);
  }

  // Greedy: the pair whose product is smallest, next to the operands that it replaces.
  std::pair<int64_t, int64_t> cheapest_pair(LabelSet lasting) const {
    const int64_t first = terms_.size() > kMostCompared ? terms_.size() - kMostCompared : 0;
    std::pair<int64_t, int64_t> best = {first, first + 1};
    if (terms_.size() == 2) return best;
    double least = __builtin_inf();
    for (int64_t j = first + 1; j < terms_.size(); ++j) {
      for (int64_t i = first; i < j; ++i) {
        const LabelSet needed = lasting | (terms_[i].set() ^ terms_[j].set());
        double growth = 1;
        for (int label : terms_[i].among(needed)) growth *= sizes_[label];
        for (int label : terms_[j].among(needed & ~terms_[i].set())) growth *= sizes_[label];
        growth -= product(shape_of(terms_[i])) + product(shape_of(terms_[j]));
        if (growth < least) least = growth, best = {i, j};
      }
    }
    return best;
  }

  Dims sizes_of(const Labels& labels) const {
    Dims sizes;
    for (int label : labels) sizes.push_back(sizes_[label]);
    return sizes;
  }

  void give_shape(const Term& term, IntArrayRef shape) {
    if (shape_of(term) != shape) take(Step::kReshape, term, shape);
  }

  // Merges each run of labels after the batch into one dimension.
  void group(const Term& term, const Labels& batch, std::initializer_list<const Labels*> runs) {
    Labels order = batch;
    Dims shape = sizes_of(batch);
    for (const Labels* run : runs) {
      if (!run) continue;
      order.append(*run);
      shape.push_back(product(sizes_of(*run)));
    }
    arrange(term, order);
    give_shape(term, shape);
  }

  void contract(Term& left, const Term& right, LabelSet needed) {
    const LabelSet shared = left.set() & right.set();
    for (int label : left.among(shared)) --holders_[label];
    const Labels batch = left.among(shared & needed), summed = left.among(shared & ~needed);
    const Labels rows = left.among(~shared), columns = right.among(~shared);
    const bool sums_nothing = product(sizes_of(summed)) == 1;
    // matmul takes a lone vector as it is.
    const bool takes_vectors = batch.empty() && !sums_nothing;
    group(left, batch, {takes_vectors && rows.empty() ? nullptr : &rows, &summed});
    group(right, batch, {&summed, takes_vectors && columns.empty() ? nullptr : &columns});
    take(sums_nothing ? Step::kMultiply : Step::kMatmul, left, right.slot);
    left.labels = batch;
    left.labels.append(rows);
    left.labels.append(columns);
    give_shape(left, sizes_of(left.labels));
  }

  std::string_view equation_;
  TensorVector slots_;
  std::optional<ScalarType> factor_dtype_;
  Plan& plan_;
  SmallVector<Term, 4> terms_;
  Labels output_;
  LabelSet seen_ = 0, repeated_ = 0, kept_ = 0;
  int ellipsis_width_ = 0;
  int64_t sizes_[kLabels];
  int64_t holders_[kLabels] = {};  // how many terms have each label
};

bool has_shapes(const Plan& plan, TensorList operands) {
  IntArrayRef rest = plan.shapes;
  for (const Tensor& operand : operands) {
    if (rest.empty() || rest.slice(1, rest[0]) != operand.sizes()) return false;
    rest = rest.slice(1 + rest[0]);
  }
  return rest.empty();
}

Tensor evaluate(std::string_view equation, TensorList operands) {
  // Shared, since another thread may replace a plan while a product here runs without the GIL.
  static std::shared_ptr<const Plan> plans[64];
  uint64_t hash = 0;
  for (char letter : equation) hash = hash * 31 + letter;
  for (const Tensor& operand : operands) hash = hash * 31 + operand.numel();
  std::shared_ptr<const Plan>& entry = plans[hash * 0x9e3779b97f4a7c15 >> 58];
  if (const auto plan = entry; plan && plan->equation == equation && has_shapes(*plan, operands)) {
    TensorVector slots = operands;
    const std::optional<ScalarType> factor_dtype = factor_dtype_of(operands);
    for (const Step& step : plan->steps) slots[step.slot] = step.result(slots, factor_dtype);
    return std::move(slots[0]);
  }
  const auto plan = std::make_shared<Plan>();
  plan->equation = equation;
  for (const Tensor& operand : operands) {
    plan->shapes.push_back(operand.dim());
    plan->shapes.append(operand.sizes());
  }
  Tensor result = Summation(equation, operands, *plan).run();
  entry = plan;
  return result;
}

}  // namespace

Tensor einsum(std::string_view equation, TensorList operands) {
  RL_CHECK(!operands.empty(), "einsum(): must provide at least one operand");
  Tensor result = evaluate(equation, operands);
  if (result.is_same(operands[0])) return view_of(result);
  return result;
}

}  // namespace rushlight
