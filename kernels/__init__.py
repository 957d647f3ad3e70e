"""Runs one config of a kernel on tensors. Each kernel has a folder, with its config, build, launch and reference.

It imports no other part of Tilebook. Configs, builds and their rules of legality import neither torch nor CUDA.
"""
