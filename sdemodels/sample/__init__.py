"""User data as validated arrays, and the clock that says how long each transition lasts."""

from sdemodels.sample.clock import read_step
from sdemodels.sample.groups import read_groups
from sdemodels.sample.reading import read_sample
from sdemodels.sample.sample import Sample
from sdemodels.sample.timing import Timing

__all__ = ["Sample", "Timing", "read_groups", "read_sample", "read_step"]
