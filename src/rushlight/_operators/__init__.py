"""Operators: operations under the names and signatures that `torch.ops` gives them.

Dispatch modes and subclasses are shown ATen's operators, and `library` defines more.
"""
