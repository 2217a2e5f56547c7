"""Tells whose instructions a callgrind profile has counted."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

# The profile must have whole call chains and plain names, as these options give.
OPTIONS = ("--separate-callers=64", "--separate-recs=1", "--compress-strings=no")

# Matched at the start of a function's name, so that the types of its arguments do not count.
_OTHERS = {
    "nic": re.compile(r"darpc::simnic::|ibv_|rdma_"),
    "protobuf": re.compile(r"google::protobuf::|darpc::bench::(Payload|Order)::"),
    "bench": re.compile(r"darpc::bench::(EchoService::Echo|EchoClient::(SetNumber|Verify))\("),
}

# The functions with which darpc-bench-lone-call yields after an empty poll.
_WRAPPER = "int darpc::bench::PollOrYield<"


def owner(chain: Sequence[str]) -> str:
    """A call chain counts as darpc's, even in libc, unless one of its functions is in _OTHERS."""
    if chain[0] == "sched_yield" and chain[1].startswith(_WRAPPER) or chain[0].startswith(_WRAPPER):
        return "bench"
    for name, pattern in _OTHERS.items():
        if any(pattern.match(function) for function in chain):
            return name
    return "darpc"


def own_costs(lines: Iterable[str]) -> Counter[tuple[str, str]]:
    """The instructions in each function itself, by owner and function."""
    costs: Counter[tuple[str, str]] = Counter()
    key = "", ""
    is_of_callee = False
    for line in lines:
        if line.startswith("fn="):
            chain = line[3:].rstrip("\n").split("'")
            key = owner(chain), chain[0]
        elif line.startswith("calls="):
            is_of_callee = True
        elif cost := re.fullmatch(r"[-+*\d]+ (\d+)\s*", line):
            costs[key] += 0 if is_of_callee else int(cost[1])
            is_of_callee = False
    return costs
