// Drops what is not needed, groups kernels into runs, and gives every value its place.
#include <cstring>
#include <map>

#include "compile/plan.h"
#include "core/empty.h"

namespace rushlight::compile {
namespace {

// Below this, a call of each kernel costs less than setting up a run.
constexpr int64_t kLeastElementsToFuse = 128;
// From this, a lone kernel is a run too, which threads can share.
constexpr int64_t kLeastElementsToShare = 1 << 14;
constexpr int64_t kMostStages = 24;
// A larger one is allocated for each replay, so that a recording holds little.
constexpr int64_t kLargestInArena = 1 << 15, kLargestArena = 1 << 22;

// The strides of `form` when it is broadcast to `sizes`.
Dims strides_within(const Form& form, IntArrayRef sizes) {
  Dims strides(sizes.size() - form.sizes().size(), 0);
  for (int64_t d = 0; d < form.sizes().size(); ++d)
    strides.push_back(form.sizes()[d] == 1 ? 0 : form.strides()[d]);
  return strides;
}

bool step_alike(IntArrayRef first, IntArrayRef second, IntArrayRef sizes) {
  for (int64_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != 1 && first[d] != second[d]) return false;
  }
  return true;
}

}  // namespace

class Plan::Layout {
 public:
  Layout(Plan& plan, const Values& values, const std::vector<Step>& steps,
         std::vector<Action> actions)
      : plan_(plan),
        values_(values),
        steps_(steps),
        actions_(std::move(actions)),
        places_(values.size()) {}

  void make() {
    for (const Output& output : plan_.outputs_) place_of(output.value).is_output = true;
    drop_unneeded();
    find_lifetimes();
    plan_.buffer_numbers_.assign(values_.size(), -1);
    plan_.directs_.reserve(actions_.size());
    plan_.direct_inputs_.reserve(actions_.size() * kMaxPointwiseInputs);
    for (size_t first = 0, last; first < actions_.size(); first = last)
      emit(first, last = end_of_group(first));
    plan_.arena_ = allocate({arena_bytes_}, kByte);
    for (const auto& [pointer, offset] : arena_users_)
      *pointer = plan_.arena_.unchecked_bytes() + offset;
    for (const Output& output : plan_.outputs_) {
      if (output.base != kNoValue) plan_.other_slots_.push_back(output.base);
    }
    for (ValueId id = 0; id < values_.size(); ++id) {
      if (values_[id].origin == Value::kFetched) plan_.other_slots_.push_back(id);
      if (values_[id].origin == Value::kInput && places_[id].last >= 0) {
        buffer_of(id);
        plan_.inputs_.push_back({id, values_[id].nbytes, places_[id].is_written_by_kernel});
      }
    }
  }

 private:
  // Of the memory that a value owns.
  struct Place {
    int32_t first = -1, last = -1;  // actions
    bool is_output = false, is_written = false, is_written_by_kernel = false;
    int tile = -1;
    int64_t in_arena = -1;
    char* constant = nullptr;
    Storage shell;
  };

  Place& place_of(ValueId id) { return places_[values_[id].owner]; }

  template <class Visit>
  void for_each_use(const Action& action, const Visit& visit) const {
    // A node may have saved any input of its call.
    const Action* call = action.call >= 0 ? &actions_[action.call] : nullptr;
    for (const Action* reader : {&action, call}) {
      for (int64_t i = 0; reader && i < reader->inputs.size(); ++i) {
        if (reader->inputs[i].value != kNoValue) visit(reader->inputs[i].value);
      }
    }
    for (ValueId id : action.outputs) {
      if (id != kNoValue) visit(id);
    }
  }

  void make_nodes_once(Action& action) {
    if (!action.nodes.empty()) {
      std::unordered_map<ValueId, Tensor> blanks;
      for (const Action::Input& input : action.inputs) {
        const Form& form = values_[input.value].form;
        const Tensor blank = allocate_strided(form.sizes(), form.strides(), form.dtype);
        std::memset(blank.storage()->data, 0, blank.storage()->nbytes);
        blanks[input.value] = blank.set_requires_grad(input.takes_gradient);
      }
      Modes modes;
      modes.enter({true, false});
      const auto blank_for = [&](ValueId id) -> const Tensor& { return blanks[id]; };
      plan_.keep_nodes(action, Object::steal(steps_[action.step].call.run(blank_for)).get());
      // The nodes keep these, and need only to know what shapes they had.
      for (const auto& [id, blank] : blanks) point_at(blank, allocate({0}, blank.dtype()));
    }
    action.nodes.clear();
    action.records = false;
    for (Action::Input& input : action.inputs) input.takes_gradient = false;
  }

  void drop_unneeded() {
    std::vector<bool> is_read(values_.size()), is_run(plan_.nodes_.size());
    for (const Output& output : plan_.outputs_) is_read[values_[output.value].owner] = true;
    for (int64_t i = actions_.size() - 1; i >= 0; --i) {
      Action& action = actions_[i];
      for (ValueId id : action.outputs) {
        if (id != kNoValue) action.is_needed |= is_read[values_[id].owner];
      }
      std::erase_if(action.nodes, [&](const auto& node) { return !is_run[node.first]; });
      if (action.keeps_nodes) make_nodes_once(action);
      if (!action.is_needed && action.nodes.empty()) continue;
      action.is_needed = true;
      if (action.kind == Action::kNode) is_run[action.place] = true;
      for_each_use(action, [&](ValueId id) { is_read[values_[id].owner] = true; });
      for (ValueId id : action.outputs) {
        if (action.writes && id != kNoValue) place_of(id).is_written = true;
      }
    }
    std::vector<Action> kept;
    std::vector<int32_t> new_numbers;
    for (Action& action : actions_) {
      new_numbers.push_back(kept.size());
      if (!action.is_needed) continue;
      if (action.call >= 0) action.call = new_numbers[action.call];
      if (action.kind == Action::kInitialise) {
        plan_.constants_.push_back(action.constant);
        Place& place = place_of(action.outputs[0]);
        if (!place.is_written && !place.is_output)
          place.constant = action.constant.unchecked_bytes();
        if (place.constant) continue;
      }
      kept.push_back(std::move(action));
    }
    actions_ = std::move(kept);
  }

  void find_lifetimes() {
    last_node_uses_.resize(plan_.nodes_.size());
    for (int32_t i = 0; i < std::ssize(actions_); ++i) {
      for_each_use(actions_[i], [&](ValueId id) {
        Place& place = place_of(id);
        if (place.first < 0) place.first = i;
        place.last = i;
      });
      if (actions_[i].kind == Action::kNode) last_node_uses_[actions_[i].place] = i;
    }
  }

  // Whether one writes memory that the other reaches by other positions.
  bool conflict(const Action& writer, const Action& other) const {
    const Value& target = values_[writer.outputs[0]];
    bool found = false;
    for_each_use(other, [&](ValueId id) {
      found |= values_[id].owner == target.owner && !are_same_elements(values_[id], target);
    });
    return found;
  }

  bool has_effects(const Action& action) const {
    return action.step >= 0 && steps_[action.step].has_effects();
  }

  size_t end_of_group(size_t first) const {
    const Action& start = actions_[first];
    size_t last = first + 1;
    if (start.kind != Action::kKernel) return last;
    const Form& form = values_[start.outputs[0]].form;
    for (; form.numel() >= kLeastElementsToFuse && last < actions_.size() &&
           last - first < kMostStages;
         ++last) {
      const Action& next = actions_[last];
      if (next.kind != Action::kKernel || values_[next.outputs[0]].form.sizes() != form.sizes())
        break;
      const auto clashes = [&](const Action& earlier) {
        return conflict(earlier, next) || conflict(next, earlier);
      };
      if (std::any_of(&start, &next, clashes)) break;
    }
    return last;
  }

  Buffer& buffer_of(ValueId owner) {
    int32_t& number = plan_.buffer_numbers_[owner];
    if (number < 0) {
      number = plan_.buffers_.size();
      plan_.buffers_.emplace_back();
    }
    return plan_.buffers_[number];
  }

  // Has `pointer` set to this many bytes into the memory of `owner`, whenever that is known.
  void point(char** pointer, ValueId owner, int64_t offset) {
    const Place& place = places_[owner];
    if (place.constant) *pointer = place.constant + offset;
    else if (place.in_arena >= 0) arena_users_.emplace_back(pointer, place.in_arena + offset);
    else buffer_of(owner).users.emplace_back(pointer, offset);
  }

  void point(char** pointer, const Action::Input& input, ScalarType dtype) {
    if (input.value != kNoValue)
      return point(pointer, values_[input.value].owner, values_[input.value].offset);
    input.number.store(&plan_.numbers_.emplace_back(), dtype);
    *pointer = reinterpret_cast<char*>(&plan_.numbers_.back());
  }

  static int64_t room_for(int64_t bytes) { return bytes <= 16 ? 16 : (bytes + 63) / 64 * 64; }

  // For memory that a kernel is about to fill.
  void make_room(ValueId owner) {
    Place& place = places_[owner];
    const int64_t room = room_for(values_[owner].nbytes);
    std::vector<int64_t>& vacant = vacancies_[room];
    if (place.is_output || room > kLargestInArena ||
        (vacant.empty() && arena_bytes_ > kLargestArena)) {
      buffer_of(owner);
      plan_.instructions_.push_back({Instruction::kAllocate, owner});
    } else if (!vacant.empty()) {
      place.in_arena = vacant.back();
      vacant.pop_back();
    } else {
      const int64_t alignment = std::min<int64_t>(room, 64);
      place.in_arena = (arena_bytes_ + alignment - 1) / alignment * alignment;
      arena_bytes_ = place.in_arena + room;
    }
  }

  void vacate(ValueId owner) {
    Place& place = places_[owner];
    if (place.is_output || place.constant || place.tile >= 0 ||
        values_[owner].origin == Value::kInput)
      return;
    if (place.in_arena >= 0) vacancies_[room_for(values_[owner].nbytes)].push_back(place.in_arena);
    else if (plan_.buffer_numbers_[owner] >= 0)
      plan_.instructions_.push_back({Instruction::kRelease, plan_.buffer_numbers_[owner]});
  }

  void add_direct(PointwiseKernel kernel, int64_t arity, uint32_t repeated, int64_t count) {
    auto& instructions = plan_.instructions_;
    if (instructions.empty() || instructions.back().kind != Instruction::kDirect)
      instructions.push_back({Instruction::kDirect, static_cast<int32_t>(plan_.directs_.size())});
    ++instructions.back().count;
    auto& inputs = plan_.direct_inputs_;
    inputs.resize(inputs.size() + arity);
    plan_.directs_.push_back({kernel, nullptr, inputs.data() + inputs.size() - arity, repeated,
                              static_cast<uint32_t>(count)});
  }

  static ScalarType wanted_by(const Action& action, int64_t k) {
    return action.op && action.op->conditions >> k & 1 ? kBool : action.computed;
  }

  bool emit_direct(const Action& action) {
    const Value& target = values_[action.outputs[0]];
    const IntArrayRef sizes = target.form.sizes();
    const int64_t count = target.form.numel();
    if (count == 0) return true;
    // The output is dense in some order of its dimensions, and each input follows it or repeats.
    if (count >= kLeastElementsToShare ||
        target.form.span() != count * element_size(target.form.dtype))
      return false;
    uint32_t repeated = 0;
    for (int64_t k = 0; k < action.inputs.size(); ++k) {
      const ValueId id = action.inputs[k].value;
      if (id != kNoValue && values_[id].form.dtype != wanted_by(action, k)) return false;
      if (id == kNoValue || values_[id].form.span() == element_size(values_[id].form.dtype))
        repeated |= 1u << k;
      else if (!step_alike(strides_within(values_[id].form, sizes), target.form.strides(), sizes))
        return false;
    }
    add_direct(action.op ? action.op->kernels[index_of(action.computed)]
                         : copying_kernel(element_size(action.computed)),
               action.inputs.size(), repeated, count);
    Direct& direct = plan_.directs_.back();
    point(&direct.output, target.owner, target.offset);
    for (int64_t k = 0; k < action.inputs.size(); ++k)
      point(direct.inputs + k, action.inputs[k], wanted_by(action, k));
    return true;
  }

  // What is made and last read in one run waits in a tile, while there is one free.
  void assign_tiles(size_t first, size_t last) {
    // A tile keeps to one size of element, since a chain writes its start before reading its end.
    struct Use {
      int32_t until = -1;
      int64_t element_bytes = 0;
    } uses[FusedRun::kScratchTiles];
    for (int32_t i = first; i + 1 < static_cast<int32_t>(last); ++i) {
      Place& place = place_of(actions_[i].outputs[0]);
      if (actions_[i].writes || place.is_output || place.last >= static_cast<int32_t>(last))
        continue;
      const int64_t bytes = element_size(values_[actions_[i].outputs[0]].form.dtype);
      Use* use = std::ranges::find_if(uses, [&](const Use& each) {
        return each.until < 0 || (each.until < i && each.element_bytes == bytes);
      });
      if (use == std::end(uses)) continue;
      *use = {place.last, bytes};
      place.tile = use - uses;
    }
  }

  void emit_run(size_t first, size_t last) {
    const IntArrayRef sizes = values_[actions_[first].outputs[0]].form.sizes();
    FusedRun& run = plan_.runs_.emplace_back(sizes);
    std::vector<std::pair<Action::Input, ScalarType>> ports;
    const auto port_for = [&](const Action::Input& input, ScalarType wanted) {
      const ValueId id = input.value;
      for (size_t port = 0; id != kNoValue && port < ports.size(); ++port) {
        const ValueId other = ports[port].first.value;
        if (other != kNoValue && are_same_elements(values_[other], values_[id]))
          return static_cast<int>(port);
      }
      ports.emplace_back(input, wanted);
      if (id == kNoValue) return run.add_memory(wanted, Dims(sizes.size(), 0));
      const Form& form = values_[id].form;
      const int tile = place_of(id).tile;
      return tile >= 0 ? run.add_scratch(form.dtype, tile)
                       : run.add_memory(form.dtype, strides_within(form, sizes));
    };
    for (size_t i = first; i < last; ++i) {
      const Action& action = actions_[i];
      SmallVector<int, 8> used{port_for({action.outputs[0]}, action.computed)};
      for (int64_t k = 0; k < action.inputs.size(); ++k)
        used.push_back(port_for(action.inputs[k], wanted_by(action, k)));
      run.add_stage(action.op, action.computed, used);
    }
    run.finish();
    for (size_t port = 0; port < ports.size(); ++port) {
      const auto& [input, wanted] = ports[port];
      if (input.value == kNoValue || place_of(input.value).tile < 0)
        point(run.address_of(port), input, wanted);
    }
    plan_.instructions_.push_back(
        {Instruction::kFused, static_cast<int32_t>(plan_.runs_.size() - 1)});
  }

  template <class T>
  void emit_product(const Action& action, Product<T>& product) {
    const auto multiply = [](char* description, const char* const*, uint32_t, int64_t) {
      gemm(*reinterpret_cast<const Product<T>*>(description));
    };
    add_direct(multiply, 0, 0, 0);
    plan_.directs_.back().output = reinterpret_cast<char*>(&product);
    const auto address = [](auto& matrix) {
      return static_cast<char**>(static_cast<void*>(&matrix.data));
    };
    char** const inputs[] = {address(product.left), address(product.right),
                             address(product.addend)};
    for (int64_t k = 0; k < action.inputs.size(); ++k)
      point(inputs[k], action.inputs[k], action.computed);
    point(address(product.result), action.outputs[0], 0);
  }

  Tensor shell_of(ValueId id) {
    const Value& value = values_[id];
    Place& place = places_[value.owner];
    if (!place.shell.get()) {
      place.shell = Storage::foreign(nullptr, values_[value.owner].nbytes, none(), false);
      place.shell->flags &= ~StorageImpl::kInference;
      point(&place.shell->data, value.owner, 0);
    }
    Tensor shell = tensor_over(place.shell, value.form.dtype, value.form.sizes(),
                               value.form.strides(), value.offset);
    shell.impl()->flags |= value.form.flags & TensorImpl::kLazyBits;
    return shell;
  }

  void emit_task(int32_t index) {
    const Action& action = actions_[index];
    Task task{action};
    for (const Action::Input& input : action.inputs) {
      // A node would keep a real tensor, and lead to it.
      const bool is_real =
          input.value != kNoValue && values_[input.value].origin != Value::kMade && !action.records;
      task.shells.push_back(input.value == kNoValue || is_real ? Tensor() : shell_of(input.value));
      if (!input.takes_gradient) continue;
      task.shells.back().set_requires_grad(true);
      task.accumulators.push_back(gradient_edge(task.shells.back()));
    }
    for (ValueId id : action.outputs) {
      if (id != kNoValue && values_[id].owner == id && places_[id].first == index &&
          values_[id].origin != Value::kInput)
        buffer_of(id);
    }
    if (action.kind == Action::kAccumulate) {
      const ValueId id = action.inputs[0].value;
      task.gives_away = values_[id].origin == Value::kMade && plan_.buffer_numbers_[id] >= 0 &&
                        places_[id].last == index && !places_[id].is_output;
    }
    plan_.instructions_.push_back({Instruction::kTask, static_cast<int32_t>(plan_.tasks_.size())});
    plan_.tasks_.push_back(std::move(task));
  }

  void emit(size_t first, size_t last) {
    const Action& start = actions_[first];
    const bool is_kernel = start.kind <= Action::kProduct;
    assign_tiles(first, last);
    for (size_t i = first; i < last; ++i) {
      const Action& action = actions_[i];
      if (has_effects(action) && std::exchange(last_step_with_effects_, action.step) != action.step)
        plan_.instructions_.push_back({Instruction::kEffects, action.step, is_kernel});
      if (!is_kernel) continue;
      Place& place = place_of(action.outputs[0]);
      place.is_written_by_kernel |= action.writes;
      if (!action.writes && place.tile < 0) make_room(values_[action.outputs[0]].owner);
    }
    if (start.kind == Action::kInitialise) {
      add_direct(copying_kernel(1), 1, 0, start.constant.numel());
      *plan_.directs_.back().inputs = start.constant.unchecked_bytes();
      point(&plan_.directs_.back().output, start.outputs[0], 0);
    } else if (start.product) {
      std::visit([&](auto& product) { emit_product(start, product); },
                 plan_.products_.emplace_back(*start.product));
    } else if (!is_kernel) {
      emit_task(first);
    } else if (last > first + 1 || !emit_direct(start)) {
      emit_run(first, last);
    }
    if (start.kind == Action::kNode && last_node_uses_[start.place] == first && start.call >= 0)
      plan_.instructions_.push_back({Instruction::kReleaseNode, start.place});
    std::vector<ValueId> ended;
    for (size_t i = first; i < last; ++i) {
      for_each_use(actions_[i], [&](ValueId id) {
        const ValueId owner = values_[id].owner;
        if (places_[owner].last < static_cast<int32_t>(last) && !contains(ended, owner))
          ended.push_back(owner);
      });
    }
    for (ValueId owner : ended) vacate(owner);
  }

  Plan& plan_;
  const Values& values_;
  const std::vector<Step>& steps_;
  std::vector<Action> actions_;
  std::vector<Place> places_;
  std::vector<size_t> last_node_uses_;
  std::map<int64_t, std::vector<int64_t>> vacancies_;  // offsets in the arena, by size
  std::vector<std::pair<char**, int64_t>> arena_users_;
  int64_t arena_bytes_ = 0;
  int32_t last_step_with_effects_ = -1;
};

Plan::Plan(const Values& values, const std::vector<Step>& steps, std::vector<Action> actions,
           std::vector<Output> outputs, int32_t node_count)
    : nodes_(node_count), outputs_(std::move(outputs)) {
  Layout(*this, values, steps, std::move(actions)).make();
}

}  // namespace rushlight::compile
