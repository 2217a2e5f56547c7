"""The verbs transport on the simulated NIC."""

from ..model import Probe, Sample
from ..processes import Command, Failure, run
from ..rig import Rig
from . import callgrind
from .report import parse_report

_PROGRAM = "darpc-bench-simulated"


def rate(idle: int) -> Probe:
    def measure(rig: Rig) -> Sample:
        cpus = [rig.client_cpu, rig.server_cpu]
        command: Command = [rig.programs / _PROGRAM, "rate", rig.seconds, *cpus, idle]
        return parse_report(run(command, cpus, rig.patience_s))

    return Probe(f"simulated NIC with {idle} idle", measure, (_PROGRAM,))


def _count(rig: Rig) -> Sample:
    """Also leaves instructions.txt among the results, with each function's share of a call."""
    profile = rig.scratch / "callgrind"
    command: Command = [
        *("valgrind", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={profile}"),
        *("--zero-before=DarpcBenchBegin", "--dump-before=DarpcBenchEnd", *callgrind.OPTIONS),
        *(rig.programs / _PROGRAM, "count", 1.5, rig.client_cpu),
    ]
    calls = parse_report(run(command, [rig.client_cpu]))["calls"]
    text = profile.with_suffix(".1").read_text()
    costs = callgrind.own_costs(text.splitlines())
    if f"\ntotals: {costs.total()}\n" not in text:
        raise Failure("the functions' counts do not add up to callgrind's total")
    (rig.scratch.parent / "instructions.txt").write_text(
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
