"""Runs one config of a kernel on tensors. Each kernel has a config or build, a launch and a reference.

Where a room holds several kernels, a file's name starts with its kernel's, as in `attention/rope_launch.py`.
It imports no other part of Tilebook. Configs, builds and their rules of legality import neither torch nor CUDA.
"""
