"""Many laws side by side, of which some come from one source and the rest from another."""

from dataclasses import dataclass

import numpy as np

from sdemodels.laws.base import Law


@dataclass(frozen=True)
class Spliced(Law):
    """The ``usual`` laws of shape (1, n), with the ``special`` ones in these ``places``."""

    usual: Law
    special: Law
    places: list[int]

    def cdf(self, value: np.ndarray) -> np.ndarray:
        usual = self.usual.cdf(value)
        return self._joined(usual, self.special.cdf(self._special_part(value, usual)))

    def from_normal(self, z: np.ndarray | float) -> np.ndarray:
        usual = self.usual.from_normal(z)
        return self._joined(usual, self.special.from_normal(self._special_part(z, usual)))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = map(self._joined, self.usual.moments(), self.special.moments())
        return mean, variance

    def _special_part(self, values: np.ndarray | float, usual: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, usual.shape)[0, self.places]

    def _joined(self, usual: np.ndarray, special: np.ndarray) -> np.ndarray:
        joined = usual.copy()
        joined[0, self.places] = special
        return joined
