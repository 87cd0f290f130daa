// How many processors this process can keep busy.
#pragma once

namespace rushlight {

// Those that it may run on, or fewer if a control group allows it less time than they have.
int usable_processors();

// The tightest quota of the groups listed in the file `memberships` and of their ancestors, in
// processors and rounded up, or zero for none. `mount` is where the groups are.
int processor_quota(const char* memberships, const char* mount);

}  // namespace rushlight
