"""How long the ordinary steps of a simulation take. The seed fixes every one."""

from random import Random

_COMMIT_SECONDS, _COMMIT_SPREAD = 0.002, 0.008
# Spread evenly over the orders of magnitude, so that one slow step can lose to several quick ones.
_STEP_SECONDS, _SLOWEST_OVER_FASTEST = 0.0001, 500
_PACE_CHANGES = 0.05


class Timing:
    """Under an odd seed each agent keeps a pace for many steps, much as it keeps a priority in PCT.

    If each step were drawn by itself, one agent would hardly ever stay ahead of another for long.
    """

    def __init__(self, seed: int) -> None:
        self._draw = Random(f"timing {seed}").random
        self._paces: dict[str, float] | None = {} if seed % 2 else None

    def commit(self) -> float:
        return _COMMIT_SECONDS + _COMMIT_SPREAD * self._draw()

    def step(self, thread: str | None = None) -> float:
        slowness, paces = self._draw(), self._paces
        if thread and paces is not None:
            if thread not in paces or self._draw() < _PACE_CHANGES:
                paces[thread] = int(self._draw() * 3) / 2
            slowness = 0.9 * paces[thread] + 0.1 * slowness
        seconds: float = _STEP_SECONDS * _SLOWEST_OVER_FASTEST**slowness
        return seconds
