"""How many cores this process may use."""

import os


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usual_workers() -> int:
    """One a core, up to 8. Each holds a tile in memory, and more would mostly wait for the interpreter."""
    return min(cores(), 8)
