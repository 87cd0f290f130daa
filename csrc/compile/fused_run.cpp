#include "compile/fused_run.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/dispatch.h"
#include "core/parallel.h"

namespace rushlight::compile {
namespace {

// From this many columns, a kernel call for each row beats gathering the rows.
constexpr int64_t kLongRow = 48;

template <int64_t kBytes>
void copy_or_repeat(char* output, const char* const* inputs, uint32_t repeated, int64_t count) {
  if (count == 1) std::memmove(output, inputs[0], kBytes);
  else if (!repeated) std::memmove(output, inputs[0], count * kBytes);
  else
    kernels::copy_block(Block{output, kBytes, 0}, Block{const_cast<char*>(inputs[0]), 0, 0}, count,
                        1, kBytes);
}

}  // namespace

PointwiseKernel copying_kernel(int64_t element_bytes) {
  constexpr PointwiseKernel kKernels[] = {copy_or_repeat<1>, copy_or_repeat<2>, copy_or_repeat<4>,
                                          copy_or_repeat<8>, copy_or_repeat<16>};
  return kKernels[__builtin_ctzll(element_bytes)];
}

int FusedRun::add_memory(ScalarType dtype, IntArrayRef strides) {
  ports_.push_back({dtype, -1, strides});
  for (int64_t& step : ports_.back().steps) step *= element_size(dtype);
  return ports_.size() - 1;
}

int FusedRun::add_scratch(ScalarType dtype, int tile) {
  scratch_ports_.push_back(ports_.size());
  ports_.push_back({dtype, tile, Dims(sizes_.size(), 0)});
  return ports_.size() - 1;
}

void FusedRun::add_stage(const PointwiseOp* op, ScalarType computed, ArrayRef<int> ports) {
  Stage stage{op ? op->kernels[index_of(computed)] : copying_kernel(element_size(computed)),
              static_cast<int>(ports.size())};
  stage.op = op, stage.computed = computed;
  for (int k = 0; k < stage.count; ++k) {
    stage.ports[k] = ports[k];
    const bool is_condition = k > 0 && op && op->conditions >> (k - 1) & 1;
    stage.wanted[k] = k == 0 ? ports_[ports[0]].dtype : is_condition ? kBool : computed;
  }
  stages_.push_back(stage);
}

void FusedRun::finish() {
  // Dimensions go in the order of the last output's memory, and merge where every port allows.
  const Dims& leading = ports_[stages_.back().ports[0]].steps;
  Dims order;
  for (int64_t d = 0; d < sizes_.size(); ++d) {
    if (sizes_[d] != 1) order.push_back(d);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return leading[a] > leading[b]; });
  Dims sizes, kept;
  for (int64_t d : order) {
    const auto follows = [&](const Port& port) {
      return port.steps[kept.back()] == port.steps[d] * sizes_[d];
    };
    if (!kept.empty() && std::ranges::all_of(ports_, follows)) {
      sizes.back() *= sizes_[d];
      kept.back() = d;
    } else {
      sizes.push_back(sizes_[d]);
      kept.push_back(d);
    }
  }
  const int64_t padding = std::max<int64_t>(2 - sizes.size(), 0);
  sizes_ = Dims(padding, 1);
  sizes_.append(sizes);
  int64_t widest = 1;
  bool transposed = false;
  for (Port& port : ports_) {
    Dims steps(padding, 0);
    for (int64_t d : kept) steps.push_back(port.steps[d]);
    port.steps = steps;
    const int64_t bytes = element_size(port.dtype);
    widest = std::max(widest, bytes);
    transposed |= steps[steps.size() - 2] == bytes && steps.back() > bytes;
  }
  for (const Stage& stage : stages_)
    widest = std::max(widest, element_size(stage.wanted[stage.count - 1]));
  const int64_t columns = sizes_.back(), rows = sizes_[sizes_.size() - 2];
  // Half tiles, since a long run keeps more of them in use than one operation does.
  const TileShape shape(columns, rows, 2 * widest, transposed);
  tile_columns_ = shape.columns, tile_rows_ = shape.rows;
  tiles_across_ = (columns + shape.columns - 1) / shape.columns;
  tiles_down_ = (rows + shape.rows - 1) / shape.rows;
  tile_count_ =
      tiles_across_ * tiles_down_ * product(IntArrayRef(sizes_).slice(0, sizes_.size() - 2));
  for (const Port& port : ports_) {
    const int64_t bytes = element_size(port.dtype), count = port.steps.size();
    origins_.push_back(port.tile >= 0
                           ? Block{nullptr, bytes, tile_columns_ * bytes}
                           : Block{nullptr, port.steps[count - 1], port.steps[count - 2]});
  }
  if (tile_columns_ >= kLongRow) link_stages();
}

bool FusedRun::can_link(const Stage& stage) const {
  if (!(type_set(stage.computed) & kFloatTypes) || !has_links(stage.op)) return false;
  for (int k = 0; k < stage.count; ++k) {
    const Port& port = ports_[stage.ports[k]];
    const int64_t step = port.steps.back();
    if (port.dtype != stage.wanted[k] ||
        (port.tile < 0 && step != element_size(port.dtype) && (step != 0 || k == 0)))
      return false;
  }
  return true;
}

void FusedRun::link_stages() {
  std::vector<Stage> linked;
  for (const Stage& stage : stages_) {
    const bool can = can_link(stage);
    if (!can || linked.empty() || linked.back().links.empty() ||
        linked.back().computed != stage.computed)
      linked.push_back(stage);
    if (can) append_links(linked.back().links, stage.op, stage.ports);
  }
  // What only the next link reads never leaves the registers.
  std::vector<bool> is_read(ports_.size());
  for (size_t port = 0; port < ports_.size(); ++port) {
    const auto reads = [&](const Stage& stage) {
      if (stage.links.empty())
        return std::count(stage.ports + 1, stage.ports + stage.count, port) > 0;
      return std::ranges::any_of(stage.links,
                                 [&](const Link& link) { return reads_port(link, port); });
    };
    is_read[port] = ports_[port].tile < 0 || std::ranges::any_of(linked, reads);
  }
  for (Stage& stage : linked) {
    std::erase_if(stage.links, [&](const Link& link) {
      return (link.code == Link::kStore || link.code == Link::kStoreFlags) && !is_read[link.a] &&
             &link != &stage.links.back();
    });
  }
  stages_ = std::move(linked);
}

RL_INLINE void FusedRun::run_stage(const Stage& stage, const Block* blocks, int64_t columns,
                                   int64_t rows) const {
  Tile staging[1 + kMaxPointwiseInputs];
  Block parts[1 + kMaxPointwiseInputs];
  const char* inputs[kMaxPointwiseInputs];
  uint32_t repeated = 0;
  bool by_rows = false, scatters = false;
  for (int k = 0; k < stage.count; ++k) {
    const Block& block = parts[k] = blocks[stage.ports[k]];
    const ScalarType stored = ports_[stage.ports[k]].dtype, wanted = stage.wanted[k];
    const int64_t bytes = element_size(wanted);
    const bool repeats = k > 0 && block.column_step == 0;
    const bool has_runs = stored == wanted && (repeats || block.column_step == bytes);
    const bool is_one_run = rows == 1 || block.row_step == columns * block.column_step;
    if (has_runs && (is_one_run || columns >= kLongRow)) {
      by_rows |= !is_one_run;
      repeated |= repeats << k;
    } else {
      if (k > 0) gather_tile(staging[k].data, wanted, block, stored, columns, rows);
      scatters |= k == 0;
      parts[k] = {staging[k].data, bytes, columns * bytes};
    }
  }
  for (int64_t row = 0; row < (by_rows ? rows : 1); ++row) {
    for (int k = 1; k < stage.count; ++k) inputs[k - 1] = offset(parts[k], 0, row).data;
    stage.kernel(offset(parts[0], 0, row).data, inputs, repeated >> 1,
                 by_rows ? columns : columns * rows);
  }
  if (scatters) {
    scatter_tile(blocks[stage.ports[0]], stage.wanted[0], staging[0].data, stage.wanted[0], columns,
                 rows);
  }
}

RL_INLINE void FusedRun::run_stages(const Block* blocks, int64_t columns, int64_t rows) const {
  for (const Stage& stage : stages_) {
    const Link* links = stage.links.data();
    const kernels::Chain chain{links, links + stage.links.size(), blocks, columns, rows};
    if (stage.links.empty()) run_stage(stage, blocks, columns, rows);
    else if (stage.computed == kFloat) kernels::run_float_chain(chain);
    else kernels::run_double_chain(chain);
  }
}

void FusedRun::run_tile(int64_t index) const {
  const int64_t last = sizes_.size() - 1, column = index % tiles_across_ * tile_columns_;
  index /= tiles_across_;
  const int64_t row = index % tiles_down_ * tile_rows_;
  index /= tiles_down_;
  const int64_t columns = std::min(tile_columns_, sizes_[last] - column);
  const int64_t rows = std::min(tile_rows_, sizes_[last - 1] - row);
  Tile scratch[kScratchTiles];
  SmallVector<Block, 64> blocks;
  for (size_t p = 0; p < ports_.size(); ++p) {
    const int64_t bytes = origins_[p].column_step;
    blocks.push_back(ports_[p].tile >= 0
                         ? Block{scratch[ports_[p].tile].data, bytes, columns * bytes}
                         : offset(origins_[p], column, row));
  }
  for (int64_t d = last - 2; index > 0; index /= sizes_[d--]) {
    const int64_t position = index % sizes_[d];
    for (int64_t p = 0; p < blocks.size(); ++p) blocks[p].data += position * ports_[p].steps[d];
  }
  run_stages(blocks.data(), columns, rows);
}

void FusedRun::run() {
  if (tile_count_ == 1) {
    Tile scratch[kScratchTiles];
    for (int port : scratch_ports_) origins_[port].data = scratch[ports_[port].tile].data;
    return run_stages(origins_.data(), tile_columns_, tile_rows_);
  }
  const int64_t work = tile_columns_ * tile_rows_ * std::ssize(stages_);
  parallel_for(0, tile_count_, grain_for(work), [this](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) run_tile(index);
  });
}

}  // namespace rushlight::compile
