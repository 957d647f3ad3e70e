"""The web process: the application, who may call it, its routes, metrics and dashboard.

It may use every other room of the service, and loads neither torch nor CUDA.
"""
