"""A thread's phases, and all that leads from one to another.

A thread is in one phase, which says what has its conversation: nothing, an agent that the hub
runs, or a terminal. Reports can cross commands on their way, so an event that the table lacks for
a phase is late, and changes nothing. docs/architecture.md has a diagram that is drawn from this.
"""

from typing import Literal

Phase = Literal[
    "off",
    "resting",  # It has had a fault, and is tried again after a while.
    "starting",
    "ready",
    "turn",
    "steerable",  # In a turn that further mail may join.
    "steering",  # Mail has been offered to that turn, and the agent has not answered yet.
    "cancelling",
    "background",  # Its turn has ended, and work that it started goes on.
    "stopping",
    "terminal_opened",  # No hook has told yet what it is doing.
    "terminal_idle",
    "terminal_working",
    "terminal_asking",
    "terminal_background",
    "terminal_resting",
]
PhaseEvent = Literal[
    "start", "ready", "prompt", "prompt_steerable", "steer", "steer_taken", "no_steering",
    "cancel", "end", "stop", "stopped", "rest", "rested", "work_on", "work_over",
    "open", "idle", "working", "asking", "close",
]  # fmt: skip

_RUN: dict[PhaseEvent, Phase] = {"stop": "stopping", "stopped": "off"}
_IDLE: dict[PhaseEvent, Phase] = {"prompt": "turn", "prompt_steerable": "steerable", **_RUN}
_TURN: dict[PhaseEvent, Phase] = {"cancel": "cancelling", "end": "ready", **_RUN}
_TERMINAL: dict[PhaseEvent, Phase] = {
    "idle": "terminal_idle",
    "working": "terminal_working",
    "asking": "terminal_asking",
    "end": "terminal_idle",
    "rest": "terminal_resting",
    "close": "off",
}

TABLE: dict[Phase, dict[PhaseEvent, Phase]] = {
    "off": {"start": "starting", "rest": "resting", "open": "terminal_opened"},
    "resting": {"rested": "off", "open": "terminal_opened"},
    "starting": {"ready": "ready", **_RUN},
    "ready": {"work_on": "background", **_IDLE},
    "background": {"work_over": "ready", **_IDLE},
    "turn": _TURN,
    "steerable": {"steer": "steering", "no_steering": "turn", **_TURN},
    "steering": {"steer_taken": "steerable", "no_steering": "turn", **_TURN},
    "cancelling": {"end": "ready", "stop": "cancelling", "stopped": "off"},
    "stopping": {"stopped": "off"},
    "terminal_opened": _TERMINAL,
    "terminal_idle": {**_TERMINAL, "work_on": "terminal_background"},
    "terminal_working": _TERMINAL,
    "terminal_asking": _TERMINAL,
    "terminal_background": {
        **_TERMINAL,
        "idle": "terminal_background",
        "work_over": "terminal_idle",
    },
    "terminal_resting": {**_TERMINAL, "idle": "terminal_resting", "rested": "terminal_idle"},
}

WITH_AGENT = frozenset(phase for phase, events in TABLE.items() if "stopped" in events)
IN_TURN = frozenset(phase for phase in WITH_AGENT if "end" in TABLE[phase])
IN_BACKGROUND = frozenset(phase for phase, events in TABLE.items() if "work_over" in events)
AT_WORK = IN_TURN | IN_BACKGROUND | {"starting", "terminal_working", "terminal_asking"}
AT_REST = frozenset(phase for phase, events in TABLE.items() if "rested" in events)
