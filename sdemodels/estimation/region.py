"""Where the optimiser may go: the equation's constraints, and the parameters held fixed."""

from functools import lru_cache

import numpy as np

from sdemodels.equation import Equation, form_of
from sdemodels.estimation.optimiser import OPG

#: Pairs of a parameter's index and its value.
Fixed = tuple[tuple[int, float], ...]


class Region:
    """The working points that respect ``fixed`` and the equation's constraints.

    Attributes
    ----------
    estimated
        The indices of the free parameters.
    free
        A direction in working coordinates for each. Holding mu ties kappa * mu to kappa.
    limits
        A row for each constraint: its normal, then its floor. The last is left for a strategy.
    record, padded
        The shape of the optimiser's record, and ``free`` at that width.
    """

    def __init__(self, equation: Equation, fixed: Fixed) -> None:
        form, size = form_of(equation), len(equation.names)
        self.fixed = dict(fixed)
        self.estimated = [j for j in range(size) if j not in self.fixed]
        self.limits = np.vstack([np.column_stack([form.rows, form.floors]), np.zeros(size + 1)])

        values = np.ones(size)
        values[list(equation.logs)] = 0.0
        values[list(self.fixed)] = list(self.fixed.values())
        point, directions = form.working(values), np.eye(size)
        self._base = np.zeros(size)
        for j, (kind, k) in enumerate(form.coordinates):
            tied = kind in ("product", "ratio")
            if j in self.fixed and tied and k not in self.fixed:
                directions[k, j] = point[j]
            elif j in self.fixed:
                self._base[j] = point[j]
            elif tied and k in self.fixed and point[k] == 0:
                raise ValueError(
                    f"With {equation.names[k]} fixed at 0, {equation.names[j]} has no effect. Fix "
                    "it too, at any value."
                )
        self.free = directions[self.estimated]
        self.record = max(OPG + 2 * size, len(self.limits)), max(size + 2, len(self.limits), 6)
        self.padded = np.pad(self.free, ((0, 0), (0, self.record[1] - size)))

        held = ~(form.rows @ self.free.T).any(axis=1)
        with np.errstate(invalid="ignore"):
            broken = held & (form.rows @ self._base < form.floors)
        if broken.any():
            rule = form.rules[int(np.argmax(broken))]
            raise ValueError(f"The fixed values break the model's rule {rule}. Change them.")

    def hold(self, points: np.ndarray) -> np.ndarray:
        """The points with their fixed coordinates put right."""
        return self._base + points[..., self.estimated] @ self.free if self.fixed else points


region_of = lru_cache(maxsize=256)(Region)
