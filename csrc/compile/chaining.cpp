#include "compile/chaining.h"

#include <algorithm>

#include "generated/ops/activations.h"
#include "generated/ops/arithmetic.h"
#include "generated/ops/choices.h"
#include "generated/ops/comparisons.h"
#include "generated/ops/elementary.h"
#include "generated/ops/powers.h"

namespace rushlight::compile {
namespace {

namespace ops = pointwise_ops;

struct Linkage {
  const PointwiseOp* op;
  Link::Code code;
  // For when the second input is the running value. kLoad says that there is none.
  Link::Code reversed = Link::kLoad;
};

const Linkage kLinkages[] = {
    {&ops::add, Link::kAdd, Link::kAdd},
    {&ops::sub, Link::kSubtract, Link::kSubtractFrom},
    {&ops::mul, Link::kMultiply, Link::kMultiply},
    {&ops::true_divide, Link::kDivide, Link::kDivideInto},
    {&ops::number_over, Link::kDivide, Link::kDivideInto},
    {&ops::lt, Link::kLess, Link::kGreater},
    {&ops::le, Link::kLessOrEqual, Link::kGreaterOrEqual},
    {&ops::gt, Link::kGreater, Link::kLess},
    {&ops::ge, Link::kGreaterOrEqual, Link::kLessOrEqual},
    {&ops::maximum, Link::kMaximum},
    {&ops::minimum, Link::kMinimum},
    {&ops::bounded_below, Link::kMaximum},
    {&ops::bounded_above, Link::kMinimum},
    {&ops::bounded, Link::kMaximum},
    {&ops::where, Link::kSelect},
    {&ops::squared, Link::kSquare},
    {&ops::neg, Link::kNegate},
    {&ops::abs, Link::kAbsolute},
    {&ops::relu, Link::kRectify},
};

const Linkage* linkage_of(const PointwiseOp* op) {
  const Linkage* found = std::ranges::find(kLinkages, op, &Linkage::op);
  return found == std::end(kLinkages) ? nullptr : found;
}

}  // namespace

bool has_links(const PointwiseOp* op) { return !op || linkage_of(op); }

void append_links(std::vector<Link>& links, const PointwiseOp* op, const int* ports) {
  const int running = links.empty() ? -1 : links.back().a;
  const auto add = [&](Link::Code code, int a = 0, int b = 0) {
    links.push_back({code, static_cast<uint8_t>(a), static_cast<uint8_t>(b)});
  };
  const Linkage* linkage = linkage_of(op);
  if (op && running != ports[1] && linkage->reversed != Link::kLoad && running == ports[2]) {
    add(linkage->reversed, ports[1]);
  } else {
    if (running != ports[1]) add(op == &ops::where ? Link::kLoadFlags : Link::kLoad, ports[1]);
    if (op) add(linkage->code, op->arity > 1 ? ports[2] : 0, op->arity > 2 ? ports[3] : 0);
    if (op == &ops::bounded) add(Link::kMinimum, ports[3]);
  }
  add(op && op->rules & PointwiseOp::kReturnsBool ? Link::kStoreFlags : Link::kStore, ports[0]);
}

bool reads_port(const Link& link, int port) {
  if (link.code == Link::kStore || link.code == Link::kStoreFlags || link.code > Link::kSelect)
    return false;
  return link.a == port || (link.code == Link::kSelect && link.b == port);
}

}  // namespace rushlight::compile
