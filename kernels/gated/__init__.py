"""An MLP's first GEMM on Hopper, with its SiLU gate and the next layer's quantiser in the epilogue.

It builds on the block GEMM and on the expert layer's rounding. It chooses no config.
"""
