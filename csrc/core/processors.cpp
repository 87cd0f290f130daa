#include "core/processors.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace rushlight {
namespace {

// Version 2 writes "max PERIOD" for no quota, and version 1 writes -1.
int quota_of_group(const std::string& folder) {
  long long quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>((quota + period - 1) / period) : 0;
}

}  // namespace

int processor_quota(const char* memberships, const char* mount) {
  int tightest = 0;
  std::ifstream lines(memberships);
  // Each line is "ID:CONTROLLERS:PATH", with no controllers in version 2.
  for (std::string controllers, path; std::getline(lines, path, ':') &&
                                      std::getline(lines, controllers, ':') &&
                                      std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container may see its own group at the root, under a path that does not exist.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      const int quota = quota_of_group(mount + ("/" + controllers) + path);
      if (quota > 0 && (tightest == 0 || quota < tightest)) tightest = quota;
    }
  }
  return tightest;
}

int usable_processors() {
  int count = static_cast<int>(std::max(1u, std::thread::hardware_concurrency()));
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
  const int quota = processor_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  return quota > 0 ? std::min(count, quota) : count;
}

}  // namespace rushlight
