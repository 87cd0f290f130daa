// Tables that cost more to make than to use, kept while they take little memory. It needs the GIL.
#pragma once

#include <cstdint>
#include <map>

namespace rushlight {

// `Shared` is a shared pointer, so a table that is in use outlives its place here.
template <class Key, class Shared>
class RecentTables {
 public:
  // Calls `make()` if it has none for `key`. That table takes about `bytes`.
  template <class Make>
  Shared get(const Key& key, int64_t bytes, const Make& make) {
    if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
    const Shared table = make();
    if (bytes > kMostBytes / 2) return table;
    if (bytes_ + bytes > kMostBytes || kept_.size() == kMostTables) kept_.clear(), bytes_ = 0;
    bytes_ += bytes;
    return kept_[key] = table;
  }

 private:
  static constexpr int64_t kMostBytes = 32 << 20, kMostTables = 1024;

  std::map<Key, Shared> kept_;
  int64_t bytes_ = 0;
};

}  // namespace rushlight
