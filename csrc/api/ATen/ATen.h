// The name that code written for libtorch includes.
#pragma once

#include "api/rushlight.h"
