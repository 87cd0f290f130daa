"""What `use_deterministic_algorithms` does to memory that nothing has set.

While `fill_uninitialized_memory` is true, `empty`, its kin and `resize_` give new elements NaN, or
the largest value of an integer dtype.
"""

fill_uninitialized_memory: bool = True
