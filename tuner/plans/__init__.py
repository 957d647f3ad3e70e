"""Turns a model's `config.json` into the GEMMs and norms that one GPU runs, and the values of m to tune them at.

`reading` finds the model's sizes, and the rest shards them. Of the tuner it uses only the grids and variants,
and it loads no torch.
"""

from tilebook.tuner.plans.layers import Layer, Shape, Skipped
from tilebook.tuner.plans.plan import Plan, plan_model
from tilebook.tuner.plans.source import load_config

__all__ = ["Layer", "Plan", "Shape", "Skipped", "load_config", "plan_model"]
