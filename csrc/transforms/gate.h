// The gate: a parsed call goes down this thread's stack of handlers, and then to its operation.
// A plain call never comes here. C++ beneath the gate sees only plain tensors.
#pragma once

#include "transforms/arguments.h"

namespace rushlight {

struct HandlerStack;

// This struct is the Python object.
struct Handler {
  // A handler goes above those of its own rank and lower ones, whenever they were entered.
  enum class Rank : uint8_t { Observer, Autocast, Transform };

  PyObject header;
  // Returns a new reference. The handler is hidden meanwhile, so calls go to those beneath it.
  PyObject* (*handle)(Handler& self, const Overload& overload, const Arguments& arguments);
  HandlerStack* stack;  // null unless it has been entered
  Rank rank;
  bool sees_composites, sees_nodes;
  // Maps a primitive to a function of the handler, the primitive and its arguments, or to None.
  Object rules;
};

struct HandlerStack {
  // Which `__torch_function__`s are called.
  enum class Honours : uint8_t { Nothing, ModesOnly, Everything };

  SmallVector<Handler*, 8> handlers;  // owned, from the bottom up
  int64_t visible = 0;
  SmallVector<PyObject*, 4> function_modes;  // owned
  int64_t visible_function_modes = 0;
  Honours honours = Honours::Everything;

  bool has_function_mode() const { return visible_function_modes && honours != Honours::Nothing; }
  void enter(Handler& handler);
  void leave(Handler& handler);
  int64_t position_of(const Handler& handler) const;
};

HandlerStack& this_threads_handlers();

// kOverridesFunctions while any thread has a handler or a mode, which sends every call to the
// gate at no further cost to plain ones. There, a thread with none finds that nothing changes.
extern uint32_t intercept_all_calls;
void count_interceptors(int change);

RL_INLINE bool is_ordinary(const Tensor& tensor) {
  return !((tensor.impl()->flags | intercept_all_calls) & TensorImpl::kSpecial);
}

// Shows calls only the lowest `count` handlers, for a scope.
class VisibleHandlers {
 public:
  RL_INLINE VisibleHandlers(HandlerStack& stack, int64_t count)
      : stack_(stack), hidden_(stack.visible - count) {
    stack.visible = count;
  }
  VisibleHandlers(const VisibleHandlers&) = delete;
  // Handlers may have come and gone meanwhile, even out of order.
  RL_INLINE ~VisibleHandlers() {
    const int64_t count = stack_.visible + hidden_, most = stack_.handlers.size();
    stack_.visible =
        RL_LIKELY(static_cast<uint64_t>(count) <= static_cast<uint64_t>(most)) ? count : most;
  }

 private:
  HandlerStack& stack_;
  int64_t hidden_;
};

// Beneath the last handler: deals with special tensors, and runs the operation.
PyObject* run_beneath_handlers(const Overload& overload, const Arguments& arguments);
// Only the last step of that.
PyObject* run_operation(const Overload& overload, const Arguments& arguments);

// Gives the call to the topmost visible handler. Returns a new reference.
RL_INLINE PyObject* pass_through_gate(HandlerStack& stack, const Overload& overload,
                                      const Arguments& arguments) {
  if (stack.visible == 0) return run_beneath_handlers(overload, arguments);
  const Ref<Handler> top = Ref<Handler>::borrow(stack.handlers[stack.visible - 1]);
  if (RL_UNLIKELY(overload.declared->has(Declaration::kCallsBack)) &&
      top->rank != Handler::Rank::Transform) {
    return run_beneath_handlers(overload, arguments);
  }
  const VisibleHandlers beneath(stack, stack.visible - 1);
  return top->handle(*top.get(), overload, arguments);
}

// From inside a handler.
RL_INLINE PyObject* pass_on(const Handler& self, const Overload& overload,
                            const Arguments& arguments) {
  return pass_through_gate(RL_LIKELY(self.stack) ? *self.stack : this_threads_handlers(), overload,
                           arguments);
}

// The `handle` that calls the rule in `self.rules`, or passes the call on.
PyObject* apply_rule(Handler& self, const Overload& overload, const Arguments& arguments);

// The binding layer defines the rest.

// The declaration of this name. Keep the result in a static.
const Overload& find_overload(std::string_view identifier);
// Borrowed.
PyObject* primitive_of(const Overload& overload);
// Calls `function(*first, *arguments)`, with a value for every parameter.
PyObject* call_with_arguments(PyObject* function, ArrayRef<PyObject*> first,
                              const Overload& overload, const Arguments& arguments);

}  // namespace rushlight
