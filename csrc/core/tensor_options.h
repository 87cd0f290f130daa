// How a factory should make a tensor: optional fields in one word.
#pragma once

#include <optional>

#include "core/macros.h"
#include "core/scalar_type.h"

namespace rushlight {

enum class Device : uint8_t { CPU, Meta };
enum class Layout : uint8_t { Strided };
enum class MemoryFormat : uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

inline constexpr Device kCPU = Device::CPU, kMeta = Device::Meta;
inline constexpr Layout kStrided = Layout::Strided;

namespace detail {

extern ScalarType default_dtype;
// Guards alive, plus threads with a default device. While it is zero, no thread-local is read.
extern int option_overrides;

}  // namespace detail

// Process-wide, and not affected by a guard: the dtype of results such as `int / int`.
inline ScalarType get_default_dtype() { return detail::default_dtype; }
void set_default_dtype(ScalarType dtype);

// Each field has a byte: zero while unset, else its value plus one. An unset field takes its
// default when it is read, not when the options are built. Pass options by value.
class TensorOptions {
 public:
  constexpr TensorOptions() = default;
  constexpr TensorOptions(ScalarType value) : TensorOptions(TensorOptions().dtype(value)) {}
  constexpr TensorOptions(Device value) : TensorOptions(TensorOptions().device(value)) {}
  constexpr TensorOptions(Layout value) : TensorOptions(TensorOptions().layout(value)) {}
  constexpr TensorOptions(MemoryFormat value)
      : TensorOptions(TensorOptions().memory_format(value)) {}

#define RL_OPTION(Type, name, byte, fallback)                                   \
  [[nodiscard]] constexpr TensorOptions name(std::optional<Type> value) const { \
    return with(byte, value ? static_cast<uint64_t>(*value) + 1 : 0);           \
  }                                                                             \
  constexpr bool has_##name() const { return field(byte) != 0; }                \
  constexpr std::optional<Type> name##_opt() const {                            \
    if (!has_##name()) return std::nullopt;                                     \
    return static_cast<Type>(field(byte) - 1);                                  \
  }                                                                             \
  RL_INLINE Type name() const { return with_guards().name##_opt().value_or(fallback); }

  RL_OPTION(ScalarType, dtype, 0, get_default_dtype())
  RL_OPTION(Device, device, 1, kCPU)
  RL_OPTION(Layout, layout, 2, kStrided)
  RL_OPTION(bool, requires_grad, 3, false)
  RL_OPTION(bool, pinned_memory, 4, false)
  RL_OPTION(MemoryFormat, memory_format, 5, MemoryFormat::Contiguous)
#undef RL_OPTION

  // These options, with their unset fields taken from `defaults`.
  [[nodiscard]] constexpr TensorOptions over(TensorOptions defaults) const {
    constexpr uint64_t kHighBits = 0x8080808080808080;
    const uint64_t set_bytes = (((word_ | kHighBits) - (kHighBits >> 7)) & kHighBits) >> 7;
    defaults.word_ = word_ | (defaults.word_ & ~(set_bytes * 0xff));
    return defaults;
  }
  // These options, with their unset fields taken from this thread's guards.
  [[nodiscard]] RL_INLINE TensorOptions with_guards() const {
    return RL_LIKELY(!any_overrides()) ? *this : over(thread_defaults());
  }
  // Whether these options ask for nothing but a dtype, the CPU and the strided layout.
  constexpr bool is_plain() const { return (word_ & 0xfefefefefe00) == 0; }
  constexpr bool operator==(const TensorOptions&) const = default;

  RL_INLINE static bool any_overrides() {
    return __atomic_load_n(&detail::option_overrides, __ATOMIC_RELAXED) != 0;
  }
  static TensorOptions thread_defaults();

 private:
  constexpr uint8_t field(int byte) const { return static_cast<uint8_t>(word_ >> 8 * byte); }
  constexpr TensorOptions with(int byte, uint64_t value) const {
    TensorOptions changed;
    changed.word_ = (word_ & ~(uint64_t{0xff} << 8 * byte)) | value << 8 * byte;
    return changed;
  }

  uint64_t word_ = 0;
};

static_assert(sizeof(TensorOptions) == sizeof(uint64_t), "options travel in one register");
static_assert(std::is_trivially_copyable_v<TensorOptions>);

// The two halves of a guard, for scopes that are not C++ scopes. Entering returns what to restore.
TensorOptions enter_options_scope(TensorOptions options);
void leave_options_scope(TensorOptions previous);

// This thread's device for factories, beneath any guard.
void set_default_device(std::optional<Device> device);

// Overrides the defaults of public factories for one scope of one thread. Guards nest.
class OptionsGuard {
 public:
  explicit OptionsGuard(TensorOptions options) : previous_(enter_options_scope(options)) {}
  OptionsGuard(const OptionsGuard&) = delete;
  ~OptionsGuard() { leave_options_scope(previous_); }

 private:
  TensorOptions previous_;
};

// Hides this thread's guards and default device from code that makes temporaries with factories.
class SuspendOptionsGuards {
 public:
  SuspendOptionsGuards() : active_(TensorOptions::any_overrides()) {
    if (RL_UNLIKELY(active_)) exchange();
  }
  SuspendOptionsGuards(const SuspendOptionsGuards&) = delete;
  ~SuspendOptionsGuards() {
    if (RL_UNLIKELY(active_)) exchange();
  }

 private:
  void exchange();

  bool active_;
  TensorOptions guards_, device_;
};

}  // namespace rushlight
