"""Monocular models that turn a photo into a prior. See docs/priors.md."""

from ardepth.priors.models import DEFAULT_MODEL, MODELS, Model, load_model
from ardepth.problem.prior import Prior

__all__ = ["DEFAULT_MODEL", "MODELS", "Model", "Prior", "load_model"]
