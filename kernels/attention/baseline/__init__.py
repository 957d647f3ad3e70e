"""Attention as it would first be written: no tensor cores, and a kernel of its own for the mask.

It launches the three kernels beside it with untuned configs. Only comparisons use it.
"""
