"""Names a terminal's process so that another one with the same id is not taken for it."""

import psutil


def identity(pid: int) -> str | None:
    """Its id and its start. None where it has ended."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # psutil hashes the start as the kernel has it. `create_time()` moves when the clock is set.
        return f"{pid}/{hash(process)}"
    except psutil.Error, OverflowError:
        return None


def is_alive(process: str) -> bool:
    return identity(int(process.partition("/")[0])) == process
