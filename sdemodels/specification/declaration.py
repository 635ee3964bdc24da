"""Checks a model's declarations, and freezes them as a ``ModelSpec``."""

import difflib
import math
from collections.abc import Mapping, Sequence
from numbers import Real

from sdemodels.laws.support import LINE, Interval
from sdemodels.specification.dynamics import Dynamics, State
from sdemodels.specification.initial import LongRunLaw
from sdemodels.specification.observation import Observation
from sdemodels.specification.parameters import MAX_PARAMETERS, Parameter, Parameters
from sdemodels.specification.spec import ModelSpec
from sdemodels.specification.terms import Diffusion, Drift, Term
from sdemodels.specification.text import Formula, parse

MAX_STATES = 10


def declare(
    owner: str,
    *,
    states: Sequence[str],
    drift: object,
    diffusion: object,
    parameters: Mapping[str, tuple[float, float]],
    support: object,
    transforms: Mapping[str, str],
) -> ModelSpec:
    """Check the declarations of the model called ``owner``. Every state is taken as observed."""
    names = (states,) if isinstance(states, str) else tuple(states)
    if not isinstance(parameters, Mapping) or not parameters:
        raise TypeError(
            f"{owner}.parameters must map each name to its bounds, as in "
            "{'kappa': (0, inf), 'mu': (-inf, inf)}."
        )
    _check_names(owner, names, tuple(parameters))
    terms = _read_terms(owner, len(names), drift, diffusion)
    formulas = _parse_terms(owner, *terms, names, tuple(parameters))

    _check_keys(f"{owner}.transforms", transforms, names)
    if wrong := [kind for kind in transforms.values() if kind != "log"]:
        raise ValueError(f"{owner}.transforms has {wrong[0]!r}, but the only transform is 'log'.")
    entries = tuple(
        Parameter(name, name, _interval(f"The bounds of {owner}'s {name}", bounds))
        for name, bounds in parameters.items()
    )
    signed = {*names, "t", *(entry.name for entry in entries if entry.bounds.low < 0)}
    declared = _read_states(owner, names, support, transforms, _implied_positive(formulas, signed))
    dynamics = Dynamics(
        declared,
        terms,
        _show(declared, terms),
        depends_on_time=any("t" in formula.names for formula in formulas),
    )
    return ModelSpec(Parameters(entries), dynamics, Observation.exact(len(names)), LongRunLaw())


def refuse_near_misses(owner: str, attributes: Mapping[str, object], known: Sequence[str]) -> None:
    """Refuse attributes of a model whose names are nearly those of ``known`` declarations."""
    # A name beside the true one is the user's own, such as a part that it is built from.
    absent, misses = [name for name in known if name not in attributes], []
    for name, value in attributes.items():
        if name in known or name.startswith("_") or hasattr(value, "__get__"):
            continue
        for meant in difflib.get_close_matches(name.lower(), absent, n=1, cutoff=0.75):
            misses.append(f"`{name}` (did you mean `{meant}`?)")
    if misses:
        raise TypeError(
            f"{owner} declares {' and '.join(misses)}, which would be ignored. Correct the "
            "spelling, or begin the name of an attribute of your own with '_'."
        )


def _parse_terms(
    owner: str,
    drift: Drift,
    diffusion: Diffusion,
    states: tuple[str, ...],
    parameters: tuple[str, ...],
) -> list[Formula]:
    """Parse every text, and check that the names in them are just those that are declared."""
    places = [(text, "drift") for text in drift.texts]
    places += [(text, "diffusion") for row in diffusion.rows for text in row]
    formulas = []
    for text, part in places:
        formulas.append(parse(text, f"the {part} of {owner}"))
        if unknown := sorted(formulas[-1].names - {*states, *parameters, "t", "pi"}):
            raise ValueError(
                f"The {part} of {owner}, {text!r}, uses the unknown name '{unknown[0]}'. Add it to "
                f"`parameters`, or use one of {', '.join([*states, *parameters])}, t."
            )
    for name in parameters:
        if not any(name in formula.names for formula in formulas):
            raise ValueError(
                f"{owner} declares the parameter '{name}', which its equation never uses. Remove "
                "it from `parameters`, or use it in the drift or the diffusion."
            )
    return formulas


def _implied_positive(formulas: Sequence[Formula], signed: set[str]) -> set[str]:
    """Find the names that must be positive, as x must in sqrt(x), log(x) and x^gamma."""
    positive = set()
    for formula in formulas:
        for factors in formula.radicands:
            doubtful = [name for name in factors if name in signed]
            if len(doubtful) == 1:
                positive.add(doubtful[0])
    return positive


def _show(states: Sequence[State], terms: Sequence[Term]) -> tuple[str, ...]:
    """Write each state's equation for people to read, with logarithms spelt out."""
    logarithms = {state.name: f"log({state.name})" for state in states if state.logged}
    terms = [term.rewritten(logarithms) for term in terms]
    equations = []
    for i, state in enumerate(states):
        name = logarithms.get(state.name, state.name)
        change = f"d {name}" if len(name) > 2 else f"d{name}"
        summands = [summand for term in terms for summand in term.show(i)]
        equations.append(f"{change} = {' + '.join(summands)}")
    return tuple(equations)


def _check_names(owner: str, states: tuple[str, ...], parameters: tuple[str, ...]) -> None:
    if not 0 < len(states) <= MAX_STATES or len(parameters) > MAX_PARAMETERS:
        raise ValueError(
            f"{owner} has {len(states)} states and {len(parameters)} parameters. A model takes 1 "
            f"to {MAX_STATES} states and at most {MAX_PARAMETERS} parameters."
        )
    names = (*states, *parameters)
    for name in names:
        if not (isinstance(name, str) and name.isidentifier() and name[0] != "_"):
            raise ValueError(
                f"{owner} uses {name!r} as a name. Use a letter, then letters, digits or '_'."
            )
        if name == "t" or names.count(name) > 1:
            raise ValueError(
                f"In {owner}, '{name}' names more than one of the states, the parameters and the "
                "time t. Rename it."
            )


def _read_terms(owner: str, size: int, drift: object, diffusion: object) -> tuple[Drift, Diffusion]:
    def listed(value: object) -> Sequence:
        return value if isinstance(value, tuple | list) else [value]

    def text(value: object) -> str:
        if not isinstance(value, str | Real):
            raise TypeError(
                f"The drift and diffusion of {owner} must be text, such as 'kappa * (mu - x)', "
                f"not {type(value).__name__}."
            )
        return " ".join(str(value).split())

    drifts = tuple(map(text, listed(drift)))
    if len(drifts) != size:
        raise ValueError(
            f"{owner} has {size} state(s) but {len(drifts)} drift(s). Give one drift for each name "
            "in `states`."
        )
    rows = listed(diffusion)
    flat = size > 1 and not all(isinstance(row, tuple | list) for row in rows)
    lengths = [len(listed(row)) for row in rows]
    if flat or len(rows) != size or len(set(lengths)) != 1 or not 0 < lengths[0] <= 2 * MAX_STATES:
        raise ValueError(
            f"The diffusion of {owner} has the wrong shape. It needs one row for each of the "
            f"{size} state(s), each a tuple with one entry for each noise source (at most "
            f"{2 * MAX_STATES}), as in (('sigma', '0'), ('0', 'nu'))."
        )
    return Drift(drifts), Diffusion(tuple(tuple(map(text, listed(row))) for row in rows))


def _read_states(
    owner: str,
    names: tuple[str, ...],
    support: object,
    transforms: Mapping[str, str],
    positive: set[str],
) -> tuple[State, ...]:
    supports = support if isinstance(support, Mapping) else dict.fromkeys(names, support)
    _check_keys(f"{owner}.support", supports, names)
    states = []
    for name in names:
        low, high = _interval(f"The support of {owner}'s {name}", supports.get(name, LINE))
        if name in transforms:
            low, high = (math.log(end) if end > 0 else -math.inf for end in (low, high))
        if name in positive:
            low = max(low, 0.0)
        states.append(State(name, Interval(low, high), name in transforms))
    return tuple(states)


def _check_keys(place: str, mapping: Mapping, states: tuple[str, ...]) -> None:
    if unknown := [key for key in mapping if key not in states]:
        raise ValueError(f"{place} names {unknown[0]!r}, but the states are {', '.join(states)}.")


def _interval(place: str, ends: object) -> Interval:
    pair = tuple(ends) if isinstance(ends, tuple | list) else ()
    if len(pair) != 2 or not all(isinstance(end, Real) for end in pair) or not pair[0] < pair[1]:
        raise ValueError(
            f"{place} must be (lower, upper) with lower < upper, not {ends!r}. Write inf for no "
            "limit, and use `fixed` to hold a parameter."
        )
    return Interval(float(pair[0]), float(pair[1]))
