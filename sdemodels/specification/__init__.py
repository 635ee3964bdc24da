"""What a model is: its declaration, its symbols, and all that follows from its form alone."""

from sdemodels.specification.declaration import declare
from sdemodels.specification.spec import ModelSpec
from sdemodels.specification.transition_kernels import transition_kernel

__all__ = ["ModelSpec", "declare", "transition_kernel"]
