"""Runs one config of a kernel on tensors. Configs and their legality rules import neither torch nor CUDA."""
