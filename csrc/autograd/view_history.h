// Keeps the histories of a view and its base in step when either is written in place.
#pragma once

#include "autograd/node.h"

namespace rushlight {

// Derives the view's history afresh from its base's.
void rebuild_view_history(const Tensor& view);
// The base becomes its old self with the view's new values in their place.
void pass_history_to_base(const Tensor& view);
// Before a write: its gradient goes to the base without passing the hooks of the old values.
void bypass_hooks_of_view(const Tensor& view);

}  // namespace rushlight
