"""LayerNorm and RMSNorm, alone or fused with the residual's addition and with quantisation."""
