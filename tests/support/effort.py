"""Tests that have a quick form for CI and a long one for `make torture`."""

import os

LONG = bool(os.environ.get("THREADPOST_TEST_LONG"))
SEED = int(os.environ.get("THREADPOST_TEST_SEED", "1"))


def effort(quick, long):
    return long if LONG else quick
