"""The catalogue. Each model is only its declarations."""

from sdemodels.models.prices import GBM
from sdemodels.models.rates import CIR, CKLS, Vasicek

__all__ = ["CIR", "CKLS", "GBM", "Vasicek"]
