"""Where the optimiser may go: the equation's constraints, and the parameters held fixed."""

from functools import lru_cache

import numpy as np

from sdemodels.optimiser.records import Constraints
from sdemodels.specification import ModelSpec

#: Pairs of a parameter's position and the value at which it is held.
Fixed = tuple[tuple[int, float], ...]


class Region:
    """The working points that respect ``fixed`` and the equation's constraints.

    Attributes
    ----------
    estimated
        The positions of the free parameters.
    free
        A direction in working coordinates for each. Holding mu ties kappa * mu to kappa.
    constraints
        The equation's rules, and a last row of zeros that a strategy's own limit may fill.
    sizes
        The numbers of coordinates, of free directions and of constraints.
    """

    def __init__(self, spec: ModelSpec, fixed: Fixed) -> None:
        structure, size = spec.structure, len(spec.parameters)
        self.fixed = dict(fixed)
        self.estimated = [j for j in range(size) if j not in self.fixed]
        self.constraints = Constraints(
            np.vstack([structure.normals, np.zeros(size)]), np.append(structure.floors, 0.0)
        )

        # With every free parameter at 1, a tied coordinate shows its ratio to its rate.
        values = np.ones(size)
        values[spec.parameters.logged] = 0.0
        values[list(self.fixed)] = list(self.fixed.values())
        point, directions = structure.coordinates.working(values), np.eye(size)
        self._base = np.zeros(size)
        for j, coordinate in enumerate(structure.coordinates.entries):
            rate, is_tied = coordinate.partner, coordinate.is_tied_to_rate
            if j in self.fixed and is_tied and rate not in self.fixed:
                directions[rate, j] = point[j]
            elif j in self.fixed:
                self._base[j] = point[j]
            elif is_tied and rate in self.fixed and point[rate] == 0:
                raise ValueError(
                    f"With {spec.names[rate]} fixed at 0, {spec.names[j]} has no effect. Fix "
                    "it too, at any value."
                )
        self.free = directions[self.estimated]
        self.sizes = size, len(self.free), len(self.constraints.floors)

        with np.errstate(invalid="ignore"):
            is_decided = ~(structure.normals @ self.free.T).any(axis=1)
            broken = is_decided & (structure.normals @ self._base < structure.floors)
        if broken.any():
            rule = structure.rules[int(np.argmax(broken))].words
            raise ValueError(f"The fixed values break the model's rule {rule}. Change them.")

    def hold(self, points: np.ndarray) -> np.ndarray:
        """Put the fixed coordinates of the points right."""
        return self._base + points[..., self.estimated] @ self.free if self.fixed else points

    def mirror_in(self, points: np.ndarray) -> np.ndarray:
        """Reflect points into the region, on whose edge a filter may have no long-run law."""
        normals, floors = self.constraints
        for normal, floor in zip(normals[:-1], floors[:-1], strict=True):
            shortfall = np.maximum(floor - points @ normal, 0)
            points = points + 2 * shortfall[..., None] * normal / (normal @ normal)
        return self.hold(points)


region_of = lru_cache(maxsize=256)(Region)
