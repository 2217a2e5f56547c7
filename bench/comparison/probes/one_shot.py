"""Clients of the servers that end after one run."""

import time
from collections.abc import Callable

from .. import services
from ..model import Sample
from ..processes import Command, Failure, run
from ..testbed import Testbed

_TRIES = 4


def run_one_shot(
    testbed: Testbed,
    service: services.Service,
    client: Callable[[str, int], Command],
    parse: Callable[[str], Sample | None],
) -> Sample:
    """Tries again if a remote server is still restarting, or if `parse` finds no figure."""
    for tries_left in reversed(range(_TRIES)):
        try:
            with services.address_of(service, testbed) as address:
                host, port = address.split(":")
                text = run(client(host, int(port)), [testbed.client_cpu], testbed.timeout_s)
            if sample := parse(text):
                return sample
            raise Failure(f"{service.name} gave no figure: {text[-300:]}")
        except Failure:
            if not tries_left:
                raise
            time.sleep(1)
    raise AssertionError("the last try returns or raises")
