"""The JSON that darpc-bench prints, as do the programs beside it."""

import json

from ..model import Sample
from ..processes import Command, Failure, run
from ..testbed import Testbed


def parse_report(text: str, may_be_empty: bool = False) -> Sample:
    """Returns the numbers. A run with an error or without a call has measured nothing."""
    try:
        fields = json.loads(text)
    except ValueError:
        raise Failure(f"this is no report: {text[:200]}") from None
    if fields["errors"] > 0 or (fields["calls"] == 0 and not may_be_empty):
        raise Failure(f"calls failed, or none completed: {text.strip()}")
    return {name: float(value) for name, value in fields.items() if type(value) in (int, float)}


def run_client(testbed: Testbed, command: Command) -> Sample:
    return parse_report(run(command, [testbed.client_cpu], testbed.timeout_s))
