"""Arrays and pandas indexes as built-in values, for saved results.

Every release must read what an earlier one wrote. An array has a dtype, a shape and bytes.
Each index has a ``kind`` and a ``name``, and:

=========  ==============================================================================
range      ``start``, ``stop``, ``step``
dates      ``values`` (since 1970, UTC), ``unit``, ``tz`` (a name, or seconds east), ``freq``
periods    ``values`` (ordinals), ``freq``
durations  ``values``, ``unit``
levels     ``levels``, a state for each level of a MultiIndex
intervals  ``ends``, a state for the left ones and for the right; ``closed``
days       ``values``, of ``datetime.date`` labels
numbers    ``values``
labels     ``values``, ``dtype``; labels that are not built-in scalars are saved as text
=========  ==============================================================================
"""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd


def array_to_state(array: Any) -> dict[str, Any]:
    array = np.asarray(array)
    return {"dtype": array.dtype.str, "shape": array.shape, "bytes": array.tobytes()}


def array_from_state(state: dict[str, Any]) -> np.ndarray:
    array = np.frombuffer(state["bytes"], state["dtype"]).reshape(state["shape"])
    return array.astype(array.dtype.newbyteorder("="))


def index_to_state(index: pd.Index) -> dict[str, Any]:
    """Reduce an index to built-in values."""
    state: dict[str, Any]
    if isinstance(index, pd.RangeIndex):
        state = {"kind": "range", "start": index.start, "stop": index.stop, "step": index.step}
    elif isinstance(index, pd.DatetimeIndex):
        state = {"kind": "dates", "values": array_to_state(index.asi8), "unit": index.unit}
        state |= {"tz": _zone_to_state(index), "freq": _freq_to_state(index.freq)}
    elif isinstance(index, pd.PeriodIndex):
        state = {"kind": "periods", "values": array_to_state(index.asi8), "freq": index.freqstr}
    elif isinstance(index, pd.TimedeltaIndex):
        state = {"kind": "durations", "values": array_to_state(index.asi8), "unit": index.unit}
    elif isinstance(index, pd.IntervalIndex):
        ends = [index_to_state(side) for side in (index.left, index.right)]
        state = {"kind": "intervals", "ends": ends, "closed": index.closed}
    elif index.inferred_type == "date" and not index.hasnans:
        state = {"kind": "days", "values": array_to_state(np.array(index, "M8[D]"))}
    elif isinstance(index, pd.MultiIndex):
        levels = [index_to_state(index.get_level_values(k)) for k in range(index.nlevels)]
        state = {"kind": "levels", "levels": levels}
    elif isinstance(index.dtype, np.dtype) and index.dtype.kind in "iuf":
        state = {"kind": "numbers", "values": array_to_state(index)}
    else:
        plain = index.dtype.kind in "iufb" or isinstance(index.dtype, pd.StringDtype)
        values = [_scalar(label) for label in index.tolist()]
        state = {"kind": "labels", "values": values, "dtype": str(index.dtype) if plain else None}
    return state | {"name": _scalar(index.name)}


def index_from_state(state: dict[str, Any]) -> pd.Index:
    """Rebuild an index from `index_to_state`."""
    name, values = state["name"], state.get("values", [])
    values = array_from_state(values) if isinstance(values, dict) else values
    match state["kind"]:
        case "numbers":
            return pd.Index(values, name=name)
        case "range":
            return pd.RangeIndex(state["start"], state["stop"], state["step"], name=name)
        case "dates":
            return _dates_from_state(state, values)
        case "periods":
            return pd.PeriodIndex.from_ordinals(values, freq=state["freq"], name=name)
        case "durations":
            return pd.TimedeltaIndex(values.view(f"m8[{state['unit']}]"), name=name)
        case "intervals":
            left, right = map(index_from_state, state["ends"])
            return pd.IntervalIndex.from_arrays(left, right, state["closed"], name)
        case "days":
            return pd.Index(values.astype(object), name=name)
        case "levels":
            return pd.MultiIndex.from_arrays([index_from_state(one) for one in state["levels"]])
    return pd.Index(values, dtype=state["dtype"] or object, name=name)


def _scalar(label: Any) -> str | int | float | None:
    if label is None or label is pd.NA:
        return None
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    return label if type(label) in (int, float, bool) else str(label)


def _zone_to_state(dates: pd.DatetimeIndex) -> str | float | None:
    if dates.tz is None:
        return None
    if repr(dates.tz) == "tzlocal()":
        return "tzlocal()"
    if path := getattr(dates.tz, "_filename", None):
        return "dateutil/" + path.rpartition("zoneinfo/")[2]
    if name := getattr(dates.tz, "key", None) or getattr(dates.tz, "zone", None):
        return name  # zoneinfo or pytz
    return dates[0].utcoffset().total_seconds()


def _freq_to_state(freq: pd.DateOffset | None) -> dict[str, Any] | None:
    """Save an offset's alias, with the options that the alias leaves out."""
    if freq is None:
        return None
    if type(freq) is pd.DateOffset:
        return {"n": freq.n, "offset": {key: _scalar(value) for key, value in freq.kwds.items()}}
    options: dict[str, Any] = {}
    if (calendar := getattr(freq, "calendar", None)) is not None:
        # pandas compares the week as it was spelt, but a calendar that was given overrules that.
        digits = "".join(str(int(is_open)) for is_open in calendar.weekmask)
        is_spelt = (np.busdaycalendar(freq.weekmask).weekmask == calendar.weekmask).all()
        options["weekmask"] = freq.weekmask if is_spelt and type(freq.weekmask) is str else digits
        options["holidays"] = [str(day) for day in calendar.holidays]
    if isinstance(freq, pd.offsets.BusinessHour):
        options["start"] = [f"{time:%H:%M}" for time in freq.start]
        options["end"] = [f"{time:%H:%M}" for time in freq.end]
    if not options:
        return {"alias": freq.freqstr}
    return {"kind": type(freq).__name__, "n": freq.n, **options}


def _dates_from_state(state: dict[str, Any], ticks: np.ndarray) -> pd.DatetimeIndex:
    dates = pd.DatetimeIndex(ticks.view(f"M8[{state['unit']}]"), name=state["name"])
    zone, freq = state["tz"], state["freq"]
    if zone is not None:
        if not isinstance(zone, str):
            zone = datetime.timezone(datetime.timedelta(seconds=zone))
        dates = dates.tz_localize("UTC").tz_convert(zone)
    # pandas renames aliases from time to time. The dates are whole without one, so they still load.
    with suppress(ValueError, TypeError, AttributeError):
        if freq and "alias" in freq:
            dates.freq = freq["alias"]
        elif freq and "offset" in freq:
            dates.freq = pd.DateOffset(freq["n"], **freq["offset"])
        elif freq:
            options = dict(freq)
            dates.freq = getattr(pd.offsets, options.pop("kind", "CustomBusinessDay"))(**options)
    return dates
