"""The equation: its text, its symbols, and all that follows from its form alone."""

from sdemodels.equation.declaration import declare
from sdemodels.equation.equation import Equation
from sdemodels.equation.form import Form, form_of
from sdemodels.equation.transitions import Timing, transition_kernel

__all__ = ["Equation", "Form", "Timing", "declare", "form_of", "transition_kernel"]
