"""The verbs transport on the simulated NIC."""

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


def _count(testbed: Testbed) -> Sample:
    """Also leaves instructions.txt among the results, with each function's share of a call."""
    profile = testbed.scratch / "callgrind"
    command: Command = [
        *("valgrind", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={profile}"),
        *("--zero-before=DarpcBenchBegin", "--dump-before=DarpcBenchEnd", *callgrind.OPTIONS),
        *(testbed.programs / _PROGRAM, "count", 1.5, testbed.client_cpu),
    ]
    calls = parse_report(run(command, [testbed.client_cpu]))["calls"]
    text = profile.with_suffix(".1").read_text()
    costs = callgrind.own_costs(text.splitlines())
    if f"\ntotals: {costs.total()}\n" not in text:
        raise Failure("the functions' counts do not add up to callgrind's total")
    (testbed.scratch.parent / "instructions.txt").write_text(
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


INSTRUCTIONS = Probe("callgrind", _count, (_PROGRAM,))
