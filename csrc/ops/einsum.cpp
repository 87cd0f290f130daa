// Einstein summation, as a sequence of matrix products. Sets of labels are words of bits, so
// planning costs less than looking a plan up would.
#include <bit>

#include "generated/ops/arithmetic.h"
#include "generated/ops/products.h"
#include "generated/ops/sums.h"
#include "generated/ops/views.h"

namespace rushlight {
namespace {

// A label is a letter's number, or kLetters plus a place in the ellipsis counted from its end.
constexpr int kLetters = 52, kLabels = kLetters + kMaxDims, kEllipsis = -1;
using LabelSet = unsigned __int128;
using Labels = SmallVector<int8_t, 16>;

constexpr LabelSet only(int label) { return LabelSet{1} << label; }

struct Term {
  Tensor tensor;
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
  // The view with its dimensions in this order.
  Tensor arranged(const Labels& order) const {
    Dims dims;
    bool is_same = true;
    for (int label : order) {
      dims.push_back(position(label));
      is_same &= dims.back() == dims.size() - 1;
    }
    return is_same ? tensor : permute(tensor, dims);
  }
};

class Summation {
 public:
  Summation(std::string_view equation, TensorList operands) : equation_(equation) {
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
    const Tensor first = terms_[0].tensor;
    for (Term& term : terms_) drop_broadcast_dims(term);
    for (int64_t i = 0; i < terms_.size(); ++i) sum_unneeded_dims(terms_[i], needed_without(i, i));
    while (terms_.size() > 1) {
      const auto [left, right] = cheapest_pair();
      terms_[left] = contract(terms_[left], terms_[right], needed_without(left, right));
      terms_.erase(right);
    }
    const Tensor result = terms_[0].arranged(output_);
    return result.is_same(first) ? view_of(result) : result;
  }

 private:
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
    Term term = {operand, with_ellipsis_expanded(written, operand.dim() + 1 - written.size())};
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

  void take_diagonals(Term& term) const {
    for (int64_t d = 1; d < term.labels.size(); ++d) {
      const int8_t label = term.labels[d];
      const int64_t first = term.position(label);
      if (first == d) continue;
      RL_CHECK(term.tensor.size(first) == term.tensor.size(d), "einsum(): a subscript of operand ",
               terms_.size(), " is repeated, but the sizes don't match: ", term.tensor.size(first),
               " and ", term.tensor.size(d));
      term.tensor = diagonal(term.tensor, 0, first, d);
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
  void drop_broadcast_dims(Term& term) const {
    for (int64_t d = term.labels.size() - 1; d >= 0; --d) {
      if (term.tensor.sizes()[d] == sizes_[term.labels[d]]) continue;
      term.tensor = select(term.tensor, d, 0);
      term.labels.erase(d);
    }
  }

  LabelSet needed_without(int64_t first, int64_t second) const {
    LabelSet needed = kept_;
    for (int64_t i = 0; i < terms_.size(); ++i) {
      if (i != first && i != second) needed |= terms_[i].set();
    }
    return needed;
  }

  void sum_unneeded_dims(Term& term, LabelSet needed) const {
    if (!(term.set() & ~needed)) return;
    Dims dims;
    for (int label : term.among(~needed)) dims.push_back(term.position(label));
    // A factor of a later matrix product must keep its dtype.
    const bool keeps_dtype = repeated_ & ~kept_ && terms_.size() > 1;
    term.tensor = sum(term.tensor, IntArrayRef(dims), false,
                      keeps_dtype ? std::optional(term.tensor.dtype()) : std::nullopt);
    term.labels = term.among(needed);
  }

  // Greedy: the pair whose product is smallest, next to the operands that it replaces.
  std::pair<int64_t, int64_t> cheapest_pair() const {
    std::pair<int64_t, int64_t> best = {0, 1};
    if (terms_.size() == 2) return best;
    double least = __builtin_inf();
    for (int64_t j = 1; j < terms_.size(); ++j) {
      for (int64_t i = 0; i < j; ++i) {
        const LabelSet needed = needed_without(i, j);
        double growth = 1;
        for (int label : terms_[i].among(needed)) growth *= sizes_[label];
        for (int label : terms_[j].among(needed & ~terms_[i].set())) growth *= sizes_[label];
        growth -= terms_[i].tensor.numel() + terms_[j].tensor.numel();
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

  static Tensor shaped(const Tensor& tensor, IntArrayRef shape) {
    return tensor.sizes() == shape ? tensor : reshape(tensor, shape);
  }

  Tensor as_matrices(const Term& term, const Labels& batch, const Labels& rows,
                     const Labels& columns) const {
    Labels order = batch;
    order.append(rows);
    order.append(columns);
    Dims shape = sizes_of(batch);
    shape.append({product(sizes_of(rows)), product(sizes_of(columns))});
    return shaped(term.arranged(order), shape);
  }

  Term contract(const Term& left, const Term& right, LabelSet needed) const {
    const LabelSet shared = left.set() & right.set();
    const Labels batch = left.among(shared & needed), summed = left.among(shared & ~needed);
    const Labels rows = left.among(~shared), columns = right.among(~shared);
    const Tensor first = as_matrices(left, batch, rows, summed);
    const Tensor second = as_matrices(right, batch, summed, columns);
    Labels labels = batch;
    labels.append(rows);
    labels.append(columns);
    const bool sums_nothing = first.sizes().back() == 1;
    return {shaped(sums_nothing ? mul(first, second) : matmul(first, second), sizes_of(labels)),
            labels};
  }

  std::string_view equation_;
  SmallVector<Term, 4> terms_;
  Labels output_;
  LabelSet seen_ = 0, repeated_ = 0, kept_ = 0;
  int ellipsis_width_ = 0;
  int64_t sizes_[kLabels];
};

}  // namespace

Tensor einsum(std::string_view equation, TensorList operands) {
  RL_CHECK(!operands.empty(), "einsum(): must provide at least one operand");
  return Summation(equation, operands).run();
}

}  // namespace rushlight
