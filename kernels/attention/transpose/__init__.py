"""The transpose of a matrix.

Its config and build load no torch. Its launch goes through `runtime`, on the layouts of `rows`.
"""
