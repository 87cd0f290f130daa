"""The fused operations again, each made of other operations.

One has the name and the parameters of its declaration, and gives the same results: None too, for
arguments that the fused operation leaves to its caller. It reads no element, so that it serves
batches, and is differentiable to any order, with the accuracy of the fused first derivative.
"""
