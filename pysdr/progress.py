"""A progress bar that appears only once the work has turned out to be long.

`tqdm(delay=)` would do that, but it takes 25 ms to import and 30 microseconds to start, which
inner loops would pay thousands of times, and it would give each of them a bar.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar

lazy from tqdm import tqdm

# Seconds of work before the bar appears.
PATIENCE = 2.0
_inside = ContextVar("inside", default=False)


def track[T](steps: Sequence[T], label: str) -> Iterator[T]:
    """Yield `steps`. Of nested loops with several steps, the outermost gets the bar."""
    if len(steps) < 2 or _inside.get() or sys.stderr is None:
        yield from steps
        return
    _inside.set(True)
    try:
        start = time.monotonic()
        for done, step in enumerate(steps):
            if time.monotonic() - start > PATIENCE:
                yield from tqdm(steps[done:], label, len(steps), leave=False, initial=done)
                return
            yield step
    finally:
        _inside.set(False)
