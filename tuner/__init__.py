"""Chooses configs: keys and books, the ops' records, timing, the search, and plans of models.

It may import `kernels`, but neither the service nor the client. Only timing and the ops' workloads load torch.
"""
