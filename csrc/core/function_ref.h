// A borrowed callable: two words, one indirect call, no allocation.
#pragma once

#include <type_traits>

namespace rushlight {

template <class Signature>
class function_ref;

template <class Result, class... Parameters>
class function_ref<Result(Parameters...)> {
 public:
  template <class Callable>
    requires(!std::is_same_v<Callable, function_ref> &&
             std::is_invocable_r_v<Result, const Callable&, Parameters...>)
  function_ref(const Callable& callable)
      : callable_(&callable), invoke_([](const void* erased, Parameters... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(arguments...);
        }) {}

  Result operator()(Parameters... arguments) const { return invoke_(callable_, arguments...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Parameters...);
};

}  // namespace rushlight
