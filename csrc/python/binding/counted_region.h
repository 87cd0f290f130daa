// The function inside which callgrind counts, for utils.benchmark.
#pragma once

#include "core/function_ref.h"

extern "C" void rushlight_counted_region(const rushlight::function_ref<void()>& body);
