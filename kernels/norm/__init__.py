"""LayerNorm and RMSNorm, alone or fused with the residual's addition and with quantisation.

It builds on `rows`, `quantize` and `runtime`. Its forms, config and build load neither torch nor Triton.
"""
