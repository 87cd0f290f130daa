"""Declarations of the native operations, one module for each family.

Only the build imports these; see `_declare.py` for the vocabulary.
"""
