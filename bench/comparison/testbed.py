"""Where and for how long probes run."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

from .processes import TIMEOUT_S

ROOT = Path(__file__).resolve().parents[2]

T = TypeVar("T")


@dataclass(frozen=True)
class Testbed:
    programs: Path
    scratch: Path  # For files, on the file system whose syncs are measured.
    client_cpu: int
    server_cpu: int
    seconds: float
    host: str = "127.0.0.1"  # The servers listen on this host.
    remote_port: int | None = None  # The first port of `--serve`. None: start servers here.
    device: str | None = None  # For perftest.
    in_guest: bool = False
    baseline: Path | None = None  # The programs of the commit of `--against`.

    # Closed at the end of each group.
    fixtures: ExitStack = field(default_factory=ExitStack)
    _made: dict[Hashable, object] = field(default_factory=dict)

    @property
    def bench(self) -> Path:
        return self.programs / "darpc-bench"

    @property
    def timeout_s(self) -> float:
        return TIMEOUT_S + 20 * self.seconds

    def fixture(self, key: Hashable, make: Callable[[], AbstractContextManager[T]]) -> T:
        """Keeps a resource that is slow to set up for all the rounds of a group."""
        key = self.programs, key
        if key not in self._made:
            self._made[key] = self.fixtures.enter_context(make())
            self.fixtures.callback(self._made.pop, key)
        return cast(T, self._made[key])
