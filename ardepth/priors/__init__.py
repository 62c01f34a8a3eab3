"""Monocular models that turn a photo into a prior. See docs/priors.md."""

from ardepth.priors.models import DEFAULT_MODEL, MODELS, load_model
from ardepth.priors.prior import Model, Prior

__all__ = ["DEFAULT_MODEL", "MODELS", "Model", "Prior", "load_model"]
