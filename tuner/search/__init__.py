"""Finds the best config of each problem: the candidates, their race, and the trade for fewer cubins.

The GPU's work is left to the child processes of `measure`, so this loads neither torch nor CUDA.
"""
