"""Child processes, each confined to its CPUs and gone by the end of its block."""

import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

Command = Sequence[str | int | float | Path]

TIMEOUT_S = 120


class Failure(Exception):
    """A measurement could not be made. The others go on."""


class Process:
    """A running child. Its stdout is a pipe, unless it is discarded."""

    def __init__(self, child: subprocess.Popen[bytes], name: str, log: IO[bytes]) -> None:
        self.child = child
        self._name = name
        self._log = log

    def failure(self, what: str) -> Failure:
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip()[-600:]
        return Failure(f"`{self._name}` {what}: {last_words}")

    def listening_address(self, timeout_s: float = TIMEOUT_S) -> str:
        """Waits for the line "listening on ADDRESS"."""
        assert self.child.stdout is not None
        if select.select([self.child.stdout], [], [], timeout_s)[0]:
            line = self.child.stdout.readline().decode()
            if line.startswith("listening on "):
                return line.split()[-1]
        raise self.failure("did not start")

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not is_ready():
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.01)

    def output(self, feed: bytes = b"", timeout_s: float = TIMEOUT_S) -> str:
        """Waits for the child to succeed, and returns its stdout."""
        try:
            text, _ = self.child.communicate(feed, timeout=timeout_s)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end in {timeout_s:g} s") from None
        if self.child.returncode != 0:
            raise self.failure(f"ended with status {self.child.returncode}")
        return (text or b"").decode(errors="replace")

    def memory_bytes(self, field: str) -> int:
        """A field of /proc/PID/status, such as VmRSS."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return 1024 * int(status.split(f"\n{field}:")[1].split()[0])

    def cpu_ns(self) -> int:
        files = Path(f"/proc/{self.child.pid}/task").glob("*/schedstat")
        return sum(int(file.read_text().split()[0]) for file in files)


@contextmanager
def spawn(command: Command, cpus: Sequence[int], discard: bool = False) -> Iterator[Process]:
    """Starts `command` with no DARPC_* settings, so that it has the default options."""
    words = [str(word) for word in command]
    environment = {name: text for name, text in os.environ.items() if not name.startswith("DARPC_")}
    with tempfile.TemporaryFile() as log:
        try:
            child = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL if discard else subprocess.PIPE,
                stderr=log,
                env=environment,
                preexec_fn=lambda: os.sched_setaffinity(0, cpus),
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise Failure(f"cannot start {words[0]}: {error}") from error
        with child:
            try:
                yield Process(child, " ".join(words)[:300], log)
            finally:
                child.kill()


def run(command: Command, cpus: Sequence[int], timeout_s: float = TIMEOUT_S) -> str:
    with spawn(command, cpus) as process:
        return process.output(timeout_s=timeout_s)
