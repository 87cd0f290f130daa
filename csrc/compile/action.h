// One thing that a planned replay does to memory. There is no graph, and views are only offsets.
#pragma once

#include "autograd/node.h"
#include "compile/record.h"
#include "ops/linalg/noted_products.h"
#include "ops/pointwise/pointwise.h"

namespace rushlight::compile {

// From a call's results to a node that it made: which result, and then which edges.
using NodePath = SmallVector<int32_t, 2>;

struct Action {
  enum Kind : uint8_t {
    kKernel,      // a pointwise kernel, or a copy
    kInitialise,  // a copy of a constant
    kProduct,     // of its first two inputs, plus any third
    kCall,        // a step as it is
    kLive,
    kNode,        // the derivative of a node that a call has made
    kConform,     // the engine's sum and cast of a gradient
    kAccumulate,  // into `.grad` of the second input
  };

  struct Input {
    ValueId value;  // or none, for the number or for an absent gradient
    Scalar number;
    bool takes_gradient = false;
  };

  Kind kind;
  SmallVector<Input, 3> inputs;
  SmallVector<ValueId, 1> outputs;  // none for a result that is absent, or that is made elsewhere
  int32_t step = -1;                // for one that runs a step or has its effects

  const PointwiseOp* op = nullptr;  // null for a copy
  ScalarType computed = ScalarType::Undefined;
  Tensor constant;
  std::optional<AnyProduct> product;

  // Of a call: the nodes that later actions run. Of a node: which one, in `place`.
  std::vector<std::pair<int32_t, NodePath>> nodes;
  int32_t place = -1;
  int32_t call = -1;                // the action that makes the node in each replay
  SmallVector<int64_t, 3> targets;  // as Backward takes them

  bool writes = false;       // to memory that was there before
  bool records = false;      // a call that made nodes, and so has to again for the same bits
  bool keeps_nodes = false;  // they depend on no elements, so they are made once
  bool is_view = false;      // only its nodes are wanted
  bool is_needed = true;     // even if nothing reads its outputs
};

}  // namespace rushlight::compile
