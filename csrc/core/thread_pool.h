// One lazily started pool of workers. It knows nothing of Python.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace rushlight {

int get_num_threads();
void set_num_threads(int count);

// Calls `task` once for each index below `count`, on the caller and any idle workers, and
// rethrows the first exception. While the pool is busy, as in a nested call, the caller does all.
void run_tasks(int64_t count, function_ref<void(int64_t)> task);

}  // namespace rushlight
