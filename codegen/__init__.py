"""Turns the declarations in `rushlight/_ops` into C++ tables and functors."""
