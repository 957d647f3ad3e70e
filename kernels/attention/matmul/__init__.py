"""A matrix product in fp16 on tensor cores, with sums in fp32.

Its config and build load no torch. Its launch goes through `runtime`.
"""
