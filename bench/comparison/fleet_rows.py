"""The rows of a channel with three servers, with their targets."""

from .model import Figure, Group, Probe, Row, Sample, Unit, at_least, at_most
from .probes.report import parse_report
from .processes import Command, run
from .testbed import Testbed


def _probe(scenario: str, stretch: float) -> Probe:
    """darpc-bench starts the servers itself, since it restarts and freezes them."""

    def measure(testbed: Testbed) -> Sample:
        cpus = [testbed.client_cpu, testbed.server_cpu]
        timing = ["--cores", f"{cpus[0]},{cpus[1]}", "--seconds", str(testbed.seconds * stretch)]
        command: Command = [testbed.bench, "fleet", scenario, *timing, "--json"]
        return parse_report(run(command, cpus, testbed.timeout_s))

    return Probe(f"fleet {scenario}", measure)


def fleet_group() -> Group:
    def p99(scenario: str) -> Figure:
        return Figure(_probe(scenario, 6), "p99_ns", Unit.MILLISECONDS)

    def rate(scenario: str) -> Figure:
        return Figure(_probe(scenario, 2), "calls_per_s", Unit.MILLION_A_SECOND)

    rows = (
        Row(
            "fleet-restart",
            "Calls that fail in a rolling restart",
            Figure(_probe("restart", 1), "errors", Unit.CALLS),
            target=at_most(0),
        ),
        Row(
            "fleet-freeze",
            "Time until calls with 100 ms deadlines avoid a frozen server",
            Figure(_probe("freeze", 6), "p50_ns", Unit.SECONDS),
            target=at_most(0.5, 0.2),
        ),
        Row(
            "fleet-hedge",
            "p99 with hedging, when one server delays a tenth of its calls, against without",
            p99("hedge"),
            p99("stall"),
            at_most(0.2, 0.05),
        ),
        Row(
            "fleet-keyed",
            "Rate with routing by key, against round robin",
            rate("keyed"),
            rate("plain"),
            at_least(0.9, 0.98),
        ),
    )
    return Group("fleet", "One channel to three servers, on shm", rows, most_rounds=5)
