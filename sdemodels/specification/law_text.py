"""Laws in text, such as ``Normal(conc, s)``. Observations and initial values share them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sdemodels.specification.text import parse, substitute

#: What stands for the name of a law where the text is a plain expression.
EXACT = "Exact"


class Form(NamedTuple):
    """A law's arguments, with its mean and variance as text in them."""

    arguments: tuple[str, ...]
    mean: str
    variance: str


FORMS = {
    EXACT: Form(("value",), "value", "0"),
    "Normal": Form(("mean", "sd"), "mean", "sd^2"),
    "LogNormal": Form(("mean", "sd"), "exp(mean + sd^2 / 2)", "expm1(sd^2) * exp(2 * mean + sd^2)"),
    "StudentT": Form(("df", "centre", "scale"), "centre", "scale^2 * df / (df - 2)"),
    "Exponential": Form(("mean",), "mean", "mean^2"),
    "DoubleExponential": Form(
        ("p_up", "mean_up", "mean_down"),
        "p_up * mean_up - (1 - p_up) * mean_down",
        "2 * p_up * mean_up^2 + 2 * (1 - p_up) * mean_down^2"
        " - (p_up * mean_up - (1 - p_up) * mean_down)^2",
    ),
    "Poisson": Form(("mean",), "mean", "mean"),
    "NegativeBinomial": Form(("mean", "size"), "mean", "mean + mean^2 / size"),
}
_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
_SPELLINGS = {name.lower(): name for name in FORMS if name != EXACT}


class LawText(NamedTuple):
    """The name of a law, and the text of each argument."""

    name: str
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        inside = ", ".join(self.arguments)
        return inside if self.name == EXACT else f"{self.name}({inside})"

    @property
    def names(self) -> frozenset[str]:
        """The variables that it uses."""
        return frozenset().union(*(parse(text).names for text in self.arguments))

    @property
    def mean(self) -> str:
        return self._filled(FORMS[self.name].mean)

    @property
    def variance(self) -> str:
        return self._filled(FORMS[self.name].variance)

    def rewritten(self, replacements: Mapping[str, str]) -> "LawText":
        """Give the law with other text in place of some variables."""
        return LawText(self.name, tuple(substitute(text, replacements) for text in self.arguments))

    def _filled(self, template: str) -> str:
        pairs = zip(FORMS[self.name].arguments, self.arguments, strict=True)
        return substitute(template, {name: f"({text})" for name, text in pairs})


def read_law(text: str, place: str) -> LawText:
    """Read a law, or an expression. An error calls the text ``place``."""
    text = " ".join(text.split())
    call = _CALL.fullmatch(text)
    arguments = _split(call[2]) if call and call[1].lower() in _SPELLINGS else None
    if call is None or arguments is None:
        for word in re.findall(r"(\w+)\s*\(", text):
            if word.lower() in _SPELLINGS:
                raise ValueError(
                    f"In {place}, {text!r}, a law is part of a formula. It must be the whole text: "
                    "write Normal(a + x, s), and not a + Normal(x, s)."
                )
        parse(text, place)
        return LawText(EXACT, (text,))
    name = _SPELLINGS[call[1].lower()]
    if len(arguments) != len(wanted := FORMS[name].arguments):
        raise ValueError(
            f"In {place}, {text!r} has {len(arguments)} argument(s). Write "
            f"{name}({', '.join(wanted)})."
        )
    for argument in arguments:
        parse(argument, place)
    return LawText(name, arguments)


def _split(inside: str) -> tuple[str, ...] | None:
    """Cut at the outermost commas, or give None if the brackets close before the end."""
    parts, depth = [""], 0
    for character in inside:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return None
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return tuple(part.strip() for part in parts)
