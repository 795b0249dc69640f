"""Tests that need something which `make test` does not install."""

import os

import pytest


def require(found, remedy):
    """Skips the test and says why. In CI, which installs everything, it fails instead."""
    if not found:
        (pytest.fail if os.environ.get("THREADPOST_TEST_EVERYTHING") else pytest.skip)(remedy)
    return found
