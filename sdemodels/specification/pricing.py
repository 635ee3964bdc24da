"""What prices bonds and futures."""

from collections.abc import Mapping
from typing import NamedTuple

from sdemodels.specification.text import substitute


class Pricing(NamedTuple):
    """The text of the short rate and of the log spot price, where the model has them.

    ``drift`` is the drift of each state under the pricing measure.
    """

    short_rate: str | None
    log_spot: str | None
    drift: tuple[str, ...]

    @property
    def texts(self) -> list[str]:
        return [text for text in (self.short_rate, self.log_spot, *self.drift) if text]

    def rewritten(self, replacements: Mapping[str, str]) -> "Pricing":
        """Give the same with other text in place of some variables."""
        return Pricing(
            self.short_rate and substitute(self.short_rate, replacements),
            self.log_spot and substitute(self.log_spot, replacements),
            tuple(substitute(text, replacements) for text in self.drift),
        )
