"""Bare verbs."""

import re

from ..model import Probe, Sample
from ..services import PERFTEST, SLEEPING_READER, Service, perftest_command
from ..testbed import Testbed
from .one_shot import run_one_shot


def _probe(service: Service, column: int, field: str, factor: float) -> Probe:
    def parse(text: str) -> Sample | None:
        # It prints no number, or zero, when it fails to time an emulated clock.
        line = re.search(r"^ *\d+\s+\d+(\s+\d+\.\d+){3,}", text, re.MULTILINE)
        value = float(line[0].split()[column]) if line else 0
        return {field: value * factor} if value > 0 else None

    def measure(testbed: Testbed) -> Sample:
        return run_one_shot(
            testbed,
            service,
            lambda host, port: [*perftest_command(service.name, testbed, port), host],
            parse,
        )

    return Probe(service.name, measure)


SEND_LAT = _probe(PERFTEST["ib_send_lat"], 4, "p50_ns", 2000)  # From half of a round trip, in µs.
SEND_BW = _probe(PERFTEST["ib_send_bw"], 4, "calls_per_s", 1e6)
READ_BW = _probe(PERFTEST["ib_read_bw"], 3, "bytes_per_s", 1 << 20)
SLEEPING_READ_BW = _probe(SLEEPING_READER, 3, "bytes_per_s", 1 << 20)
