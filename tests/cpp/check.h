// A few lines of test harness. The tests run inside an interpreter, as any use of a Tensor must.
#pragma once

#include <rushlight/rushlight.h>

#include <map>
#include <string>

inline std::map<std::string, void (*)()>& all_tests() {
  static std::map<std::string, void (*)()> tests;
  return tests;
}

#define TEST(name)                                                                           \
  static void name();                                                                        \
  [[maybe_unused]] static const bool name##_added = all_tests().emplace(#name, name).second; \
  static void name()

#define EXPECT(...) RL_CHECK((__VA_ARGS__), __FILE__, ":", __LINE__, ": expected " #__VA_ARGS__)

template <class Body>
bool raises(const Body& body) {
  try {
    body();
  } catch (const rushlight::Error&) {
    return true;
  }
  return false;
}
