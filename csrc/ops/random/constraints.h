// The constraints of distributions that `meets_constraint` can check.
#pragma once

namespace rushlight::constraints {

// In the order of the `check` functions that `_register_constraint_checks` is given.
enum Check {
  kReal,
  kGreaterThan,
  kGreaterThanEq,
  kLessThan,
  kInterval,
  kHalfOpenInterval,
  kIntegerInterval,
  kIntegerGreaterThan,
  kBoolean,
  kSimplex,
  kIndependent,
  kUnknown,
};

}  // namespace rushlight::constraints
