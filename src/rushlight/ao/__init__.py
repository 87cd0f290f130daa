"""Quantisation, which is out of scope. A float model that is prepared for it still runs."""
