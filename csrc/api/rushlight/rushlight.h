// The header that extensions include.
#pragma once

#include "api/rushlight.h"
