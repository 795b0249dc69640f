"""The classes of the results that a function gets."""

from threadpost.domain.results import *  # noqa: F403
