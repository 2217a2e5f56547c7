"""The verbs transport on the simulated NIC."""

from collections.abc import Callable

from ..model import Probe, Sample
from ..processes import Command, Failure, run
from ..testbed import Testbed
from . import callgrind
from .report import parse_report

_PROGRAM = "darpc-bench-simulated"


def rate(idle: int) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        cpus = [testbed.client_cpu, testbed.server_cpu]
        command: Command = [testbed.programs / _PROGRAM, "rate", testbed.seconds, *cpus, idle]
        return parse_report(run(command, cpus, testbed.timeout_s))

    return Probe(f"simulated NIC with {idle} idle", measure, (_PROGRAM,))


def _count(
    testbed: Testbed, name: str, command: Command, calls_in: Callable[[str], float]
) -> Sample:
    """Also leaves NAME.txt among the results, with each function's share of a call."""
    profile = testbed.scratch / "callgrind"
    valgrind = [
        *("valgrind", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={profile}"),
        *("--zero-before=DarpcBenchBegin", "--dump-before=DarpcBenchEnd", *callgrind.OPTIONS),
    ]
    calls = calls_in(run([*valgrind, *command], [testbed.client_cpu]))
    text = profile.with_suffix(".1").read_text()
    costs = callgrind.own_costs(text.splitlines())
    if f"\ntotals: {costs.total()}\n" not in text:
        raise Failure("the functions' counts do not add up to callgrind's total")
    suffix = "-baseline" if testbed.programs == testbed.baseline else ""
    (testbed.scratch.parent / f"{name}{suffix}.txt").write_text(
        "".join(
            f"{count / calls:8.1f}  {owner:8}  {function}\n"
            for (owner, function), count in sorted(costs.most_common(), key=lambda item: item[0][0])
            if count >= calls / 20
        )
    )
    sample = dict.fromkeys((owner for owner, _ in costs), 0.0)
    for (owner, _), count in costs.items():
        sample[owner] += count / calls
    return sample | {"calls": calls}


def _count_pipelined(testbed: Testbed) -> Sample:
    command: Command = [testbed.programs / _PROGRAM, "count", 1.5, testbed.client_cpu]
    return _count(testbed, "instructions", command, lambda text: parse_report(text)["calls"])


INSTRUCTIONS = Probe("callgrind", _count_pipelined, (_PROGRAM,))


def lone_instructions(transport: str) -> Probe:
    program = "darpc-bench-lone-call"
    address = {"shm": "shm://127.0.0.1:0", "verbs": "rdma://192.0.2.1:0"}[transport]

    def measure(testbed: Testbed) -> Sample:
        return _count(
            testbed, f"instructions-lone-{transport}", [testbed.programs / program, address], float
        )

    return Probe(f"callgrind of a lone call on {transport}", measure, (program,))
