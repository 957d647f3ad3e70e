"""A matrix product in fp16 on tensor cores, with sums in fp32."""
