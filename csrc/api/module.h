// Makes users' C++ functions callable from Python.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "generated/ops/views.h"
#include "python/binding/registration.h"
#include "python/binding/results.h"

namespace rushlight {
namespace python {

template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;
template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// What holds an argument for a parameter of type T while the function runs.
template <class T>
struct Holder {
  using Type = T;
};
template <class T>
struct Holder<ArrayRef<T>> {
  using Type = std::vector<T>;
};
template <>
struct Holder<std::string_view> {
  using Type = std::string;
};

// False if the object is of another kind.
template <class T>
RL_INLINE bool read_value(PyObject* object, T& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    if (!is_tensor(object)) return false;
    value = Tensor::in(object);
    if (value.has(TensorImpl::kLazyBits)) value = resolve_neg(resolve_conj(value));
  } else if constexpr (std::is_same_v<T, Scalar>) {
    return read_number(object, value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    constexpr Category kWidest = std::is_same_v<T, bool> ? Category::Boolean
                                 : std::is_integral_v<T> ? Category::Integer
                                                         : Category::Floating;
    Scalar number;
    if (!read_number(object, number) || number.category() > kWidest) return false;
    value = number.cast<T>();
    if constexpr (std::is_integral_v<T>) {
      RL_CHECK_AS(Overflow, number.cast<__int128>() == value, number,
                  " does not fit the parameter");
    }
  } else if constexpr (std::is_same_v<T, ScalarType>) {
    int64_t code;
    if (!read_constant(object, ConstantKind::Dtype, code)) return false;
    value = static_cast<ScalarType>(code);
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (!PyUnicode_Check(object)) return false;
    const Object bytes = Object::checked(PyUnicode_AsUTF8String(object));
    value.assign(PyBytes_AS_STRING(bytes.get()), PyBytes_GET_SIZE(bytes.get()));
  } else if constexpr (kIsOptional<T>) {
    return object == Py_None || read_value(object, value.emplace());
  } else {
    static_assert(kIsVector<T>, "this parameter type cannot be passed from Python");
    if (!PyList_Check(object) && !PyTuple_Check(object)) return false;
    const Object items = Object::checked(PySequence_Tuple(object));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
      typename T::value_type item;
      if (!read_value(PyTuple_GET_ITEM(items.get(), i), item)) return false;
      value.push_back(std::move(item));
    }
  }
  return true;
}

template <class T>
RL_INLINE Object to_python(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return Object::steal(wrap(Scalar(value)));
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    const std::string_view text = value;
    return Object::checked(PyUnicode_FromStringAndSize(text.data(), text.size()));
  } else if constexpr (kIsOptional<T>) {
    return value ? to_python(std::move(*value)) : none();
  } else if constexpr (kIsVector<T>) {
    Object list = Object::checked(PyList_New(0));
    for (typename T::value_type item : value)
      check_status(PyList_Append(list.get(), to_python(item).get()));
    return list;
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return std::apply(
        [](auto&... items) {
          return Object::checked(PyTuple_Pack(sizeof...(items), to_python(items).get()...));
        },
        value);
  } else {
    return Object::steal(wrap(std::move(value)));
  }
}

template <class Result, class... Parameters>
struct BoundFunction {
  Result (*function)(Parameters...);
  const char* name;

  template <size_t... kIndex>
  RL_INLINE PyObject* run([[maybe_unused]] PyObject* const* values,
                          std::index_sequence<kIndex...>) const {
    std::tuple<typename Holder<std::decay_t<Parameters>>::Type...> held;
    (check(read_value(values[kIndex], std::get<kIndex>(held)), kIndex, values[kIndex]), ...);
    if constexpr (std::is_void_v<Result>) {
      function(std::get<kIndex>(held)...);
      return none().release();
    } else {
      return to_python(function(std::get<kIndex>(held)...)).release();
    }
  }

  void check(bool fits, size_t index, PyObject* object) const {
    RL_CHECK_TYPE(fits, name, "(): argument ", index + 1, " cannot be ", Py_TYPE(object)->tp_name);
  }

  // `self` is a bytes object that holds this struct.
  static PyObject* call(PyObject* self, PyObject* const* values, Py_ssize_t count) {
    return guarded([&] {
      const auto* bound = reinterpret_cast<const BoundFunction*>(PyBytes_AS_STRING(self));
      RL_CHECK_TYPE(count == sizeof...(Parameters), bound->name, "() takes ", sizeof...(Parameters),
                    " arguments but ", count, " were given");
      return bound->run(values, std::index_sequence_for<Parameters...>());
    });
  }
};

}  // namespace python

// The `m` of RUSHLIGHT_MODULE.
class ExtensionModule {
 public:
  explicit ExtensionModule(PyObject* module) : module_(module) {}

  // Arguments are positional. The name and the docstring are literals.
  template <class Result, class... Parameters>
  ExtensionModule& def(const char* name, Result (*function)(Parameters...),
                       const char* doc = nullptr) {
    using Bound = python::BoundFunction<Result, Parameters...>;
    const Bound bound{function, name};
    const Object self = Object::checked(
        PyBytes_FromStringAndSize(reinterpret_cast<const char*>(&bound), sizeof bound));
    PyMethodDef& definition = definitions().emplace_back(
        PyMethodDef{name, python::as_method(Bound::call), METH_FASTCALL, doc});
    check_status(PyModule_AddObjectRef(
        module_, name, Object::checked(PyCFunction_New(&definition, self.get())).get()));
    return *this;
  }
  // A lambda that captures nothing.
  template <class Lambda>
    requires std::is_class_v<Lambda>
  ExtensionModule& def(const char* name, Lambda lambda, const char* doc = nullptr) {
    return def(name, +lambda, doc);
  }

 private:
  // CPython keeps pointers to these for as long as it runs.
  static std::deque<PyMethodDef>& definitions() {
    static auto* all = new std::deque<PyMethodDef>;
    return *all;
  }

  PyObject* module_;
};

}  // namespace rushlight

// RUSHLIGHT_MODULE(TORCH_EXTENSION_NAME, m) { m.def("name", &function); }
#define RUSHLIGHT_MODULE(name, m) RL_DEFINE_MODULE(name, m)
#define PYBIND11_MODULE(name, m) RL_DEFINE_MODULE(name, m)
#define RL_DEFINE_MODULE(name, m)                                                                \
  static void rushlight_fill_module(::rushlight::ExtensionModule&);                              \
  PyMODINIT_FUNC PyInit_##name() {                                                               \
    static PyModuleDef definition = {                                                            \
        PyModuleDef_HEAD_INIT, #name, nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr}; \
    return ::rushlight::guarded([] {                                                             \
      auto object = ::rushlight::Object::checked(PyModule_Create(&definition));                  \
      ::rushlight::ExtensionModule module(object.get());                                         \
      rushlight_fill_module(module);                                                             \
      return object.release();                                                                   \
    });                                                                                          \
  }                                                                                              \
  static void rushlight_fill_module([[maybe_unused]] ::rushlight::ExtensionModule& m)
