"""Running programs, and waiting."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Far beyond what anything takes; it only turns a hang into a failure.
PATIENCE = 240


class CommandFailed(Exception):
    pass


def run(*command: str | Path, stdin: str = "", timeout: float = PATIENCE * 2) -> str:
    """Returns the standard output."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout)
    if done.returncode != 0:
        raise CommandFailed(f"{' '.join(map(str, command))}: exit {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def show(*command: str | Path) -> None:
    """For slow steps, whose output is worth watching."""
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


def until(what: str, look: Callable[[], T | None]) -> T:
    """Returns the first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what}")
        time.sleep(0.3)
    return found


def note(text: str) -> None:
    print(f"    {text}")
