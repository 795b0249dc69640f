"""Names a terminal's process so that another one with the same id is not taken for it."""

import psutil


def identity(pid: int) -> str | None:
    """Its id and its start. None where it has ended."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts a start from the boot, whose time moves whenever the clock is set.
        return f"{pid}/{process.create_time() - (psutil.boot_time() if psutil.LINUX else 0):.2f}"
    except (psutil.Error, OverflowError):
        return None


def is_alive(process: str) -> bool:
    return identity(int(process.partition("/")[0])) == process
