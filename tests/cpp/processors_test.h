#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "check.h"
#include "core/processors.h"

namespace rushlight {

inline int quota_given(const char* memberships,
                       std::initializer_list<std::pair<const char*, const char*>> files) {
  const auto root = std::filesystem::temp_directory_path() / ("groups" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  std::ofstream(root / "memberships") << memberships;
  const int quota = processor_quota((root / "memberships").c_str(), root.c_str());
  std::filesystem::remove_all(root);
  return quota;
}

TEST(the_quota_is_the_tightest_above_a_group) {
  EXPECT(quota_given("0::/\n", {{"cpu.max", "max 100000\n"}}) == 0);
  EXPECT(quota_given("0::/\n", {{"cpu.max", "150000 100000\n"}}) == 2);
  EXPECT(quota_given("0::/a/b\n", {{"a/cpu.max", "300 100\n"}, {"a/b/cpu.max", "800 100\n"}}) == 3);
}

TEST(the_quota_of_version_1_is_found_at_a_containers_root) {
  const char* memberships = "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x\n";
  EXPECT(quota_given(memberships, {{"cpu,cpuacct/cpu.cfs_quota_us", "400000\n"},
                                   {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}) == 4);
  EXPECT(quota_given(memberships, {{"cpu,cpuacct/cpu.cfs_quota_us", "-1\n"},
                                   {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}) == 0);
}

}  // namespace rushlight
