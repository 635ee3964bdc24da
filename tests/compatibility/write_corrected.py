"""Wrote ``data/corrected_0_1.pickle`` with release 0.1: fits whose law has since been corrected."""

import pickle
import sys
import warnings
from math import inf
from pathlib import Path

import numpy as np

from sdemodels import SDEModel


class Zone(SDEModel):
    drift, diffusion, support = "kappa * (mu - x)", "sigma", (0, 1)
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf)}


class Kinked(SDEModel):
    drift, diffusion = "kappa * min(mu - x, 0.1)", "sigma"
    parameters = Zone.parameters


class Trend(SDEModel):
    states, drift, diffusion = ("level", "slope"), ("slope", "0"), (("0",), ("sigma",))
    parameters = {"sigma": (0, inf)}


def main(file):
    warnings.simplefilter("ignore")
    walk = 0.5 + 0.15 * np.random.default_rng(0).standard_normal(150).cumsum()
    folded = 1 - abs(walk % 2 - 1)
    fits = {
        "wall": Zone(folded, dt=0.1).fit(),
        "kink": Kinked(folded, dt=0.1).fit(),
        "kink_expansion": Kinked(folded, dt=0.1).fit(approx="ait-sahalia"),
        "kink_kessler": Kinked(folded, dt=0.1).fit(approx="kessler"),
        "trend": Trend(walk, dt=0.1, noise=True).fit(),
    }
    saved = {name: (fit, fit.params.tolist(), float(fit.llf)) for name, fit in fits.items()}
    file.write_bytes(pickle.dumps(saved))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
