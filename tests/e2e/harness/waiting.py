"""Tests wait for conditions, never for a length of time."""

import time
from collections.abc import Callable
from typing import Any

PATIENCE = 60


def wait_until(
    condition: Callable[[], Any],
    timeout: float = PATIENCE,
    tolerate: tuple[type[BaseException], ...] = (),
    watch: Callable[[], None] = lambda: None,
) -> Any:
    """Returns the first true result. A tolerated exception means "not yet"; `watch` raises to give up early."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        watch()
        try:
            if result := condition():
                return result
            last = f"it gave {result!r}"
        except tolerate as error:
            last = f"it raised {error}"
        if time.monotonic() > deadline:
            raise AssertionError(f"a condition did not come true in {timeout} s: {last}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)
