// Writes the links of a chain, for the pointwise operations that have them.
#pragma once

#include <vector>

#include "kernels/chains.h"
#include "ops/pointwise/pointwise.h"

namespace rushlight::compile {

using kernels::Link;

// A null operation is a copy.
bool has_links(const PointwiseOp* op);

// `ports` are the output's and then the inputs'. The last link stores the result, and the first
// takes an input from the registers if the link at the end of `links` has just stored it.
void append_links(std::vector<Link>& links, const PointwiseOp* op, const int* ports);

bool reads_port(const Link& link, int port);

}  // namespace rushlight::compile
