"""Dates on an axis, as many as its width has room for."""

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis

#: The room for one label, such as "Jan-05", in units of its type's size.
LABEL_WIDTH = 4.0


class SpacedDates(dates.AutoDateLocator):
    """Places round dates, and leaves out any whose label would run into the next."""

    def __init__(self) -> None:
        super().__init__(minticks=2)

    def __call__(self) -> list[float]:
        assert isinstance(self.axis, Axis)
        # matplotlib counts the labels that fit if each is three units wide.
        room = max(3 * self.axis.get_tick_space() / LABEL_WIDTH, 2)
        low, high = sorted(self.axis.get_view_interval())
        self.minticks = 3 if room > 6 else 2
        self.maxticks = dict.fromkeys(self.maxticks, int(np.clip(room, 7, 10)))
        ticks = np.array([tick for tick in super().__call__() if low <= tick <= high])
        if len(ticks) < 2:
            return ticks.tolist()
        gap = (high - low) / room
        ticks = ticks[:: int(np.ceil(gap / np.median(np.diff(ticks))))]
        # The 29th of a month may still be too near the 1st.
        return ticks[np.diff(ticks, append=np.inf) >= 0.85 * gap].tolist()


def space_dates(axis: Axis) -> None:
    """Label an axis with dates that are brief and stand apart."""
    locator = SpacedDates()
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))
