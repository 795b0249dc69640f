"""The ways in which the kit itself fails a test."""


class Misuse(RuntimeError):
    """The kit was used in a way that cannot work. The message says what to do."""


class NeverSettles(AssertionError):
    """A run went on for more steps than the simulation allows."""


class UnexpectedHold(AssertionError):
    """A limit held mail for the operator, and the test had not called `allow_holds`."""


class BrokenPromise(AssertionError):
    """The hub did what it promises not to. This is a bug in Threadpost, not in the test."""

    def __init__(self, promise: str, what: str) -> None:
        super().__init__(f"Threadpost broke its promise “{promise}”: {what}")
        self.promise = promise
