"""What the kernels that reduce along rows, the norms and the softmax, have in common.

That is their config, the layout of their rows, and Triton functions. It launches nothing, and knows neither of them.
"""
