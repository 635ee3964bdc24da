"""Fit Vasicek and CIR to the US three-month T-bill rate, and test each against the other."""

import pandas as pd
from statsmodels.datasets import macrodata

from sdemodels import CIR, Vasicek

rates = macrodata.load().data["tbilrate"]
rates.index = pd.period_range("1959Q1", periods=len(rates), freq="Q")

# The index makes each step a quarter of a year, and both models have an exact likelihood.
vasicek = Vasicek(rates).fit()
cir = CIR(rates).fit()

print(vasicek.summary(), end="\n\n")
print(cir.summary(), end="\n\n")
print(vasicek.bootstrap_compare(cir, reps=500, rng=0).summary())
