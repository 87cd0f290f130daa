// Pointwise kernels over one shape, run a tile at a time. What passes only between them stays in
// tiles, and so in the first-level cache. Each element gets the bits that it would alone.
#pragma once

#include <vector>

#include "compile/chaining.h"
#include "ops/pointwise/tiles.h"

namespace rushlight::compile {

class FusedRun {
 public:
  // The tiles that results can wait in.
  static constexpr int kScratchTiles = 10;

  explicit FusedRun(IntArrayRef sizes) : sizes_(sizes) {}

  // Each returns the number of a port. Strides are in elements, and of the run's shape.
  int add_memory(ScalarType dtype, IntArrayRef strides);
  int add_scratch(ScalarType dtype, int tile);
  // The output's port comes first. Without an operation, it is a copy.
  void add_stage(const PointwiseOp* op, ScalarType computed, ArrayRef<int> ports);
  // After the last stage.
  void finish();

  // Where to put the address of a port's first element, from then on.
  char** address_of(int port) { return &origins_[port].data; }
  void run();

 private:
  struct Port {
    ScalarType dtype;
    int tile;    // negative for memory
    Dims steps;  // in bytes
  };
  struct Stage {
    PointwiseKernel kernel;
    int count;
    int ports[1 + kMaxPointwiseInputs];
    ScalarType wanted[1 + kMaxPointwiseInputs];
    const PointwiseOp* op;
    ScalarType computed;
    std::vector<Link> links;  // if it stands for a chain of stages
  };

  bool can_link(const Stage& stage) const;
  void link_stages();

  void run_tile(int64_t index) const;
  void run_stages(const Block* blocks, int64_t columns, int64_t rows) const;
  void run_stage(const Stage& stage, const Block* blocks, int64_t columns, int64_t rows) const;

  Dims sizes_;
  std::vector<Port> ports_;
  std::vector<Block> origins_;  // each port's first tile
  std::vector<int> scratch_ports_;
  std::vector<Stage> stages_;
  int64_t tile_columns_, tile_rows_, tiles_across_, tiles_down_, tile_count_;
};

// A PointwiseKernel that copies or repeats elements of this size.
PointwiseKernel copying_kernel(int64_t element_bytes);

}  // namespace rushlight::compile
