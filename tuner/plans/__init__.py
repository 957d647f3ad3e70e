"""Turns a model's `config.json` into the GEMMs and norms that one GPU runs, and the values of m to tune them at.

`reading` finds each GPU's weights, `formats` how they are stored, and `assignments` which of them we take. Of the
tuner it uses the grids and the ops' rules of eligibility, and it loads no torch.
"""

from tilebook.tuner.plans.layers import Layer, Left, Shape, Skipped
from tilebook.tuner.plans.plan import Plan, plan_model
from tilebook.tuner.plans.source import load_config

__all__ = ["Layer", "Left", "Plan", "Shape", "Skipped", "load_config", "plan_model"]
