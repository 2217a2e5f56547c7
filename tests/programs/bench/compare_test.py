"""Checks the arithmetic and the table of bench/compare, on made-up samples."""

import unittest

from comparison import table
from comparison.model import Figure, Group, Probe, Round, Row, Target, Unit, at_least, at_most
from comparison.probes import callgrind
from comparison.rows import GROUPS
from comparison.selection import select
from comparison.summary import Spread, Verdict, summarize

OURS = Figure(Probe("ours", lambda _: {}), "ns", Unit.MICROSECONDS)
FLOOR = Figure(Probe("floor", lambda _: {}), "ns", Unit.MICROSECONDS)


def rounds(*pairs: tuple[float, float]) -> list[Round]:
    return [{"ours": {"ns": ours}, "floor": {"ns": floor}} for ours, floor in pairs]


def row(target: Target | None = None) -> Row:
    return Row("trip", "A trip", OURS, FLOOR, target)


class CompareTest(unittest.TestCase):
    def test_ratio_is_taken_within_each_round(self) -> None:
        outcome = summarize(row(), rounds((1000, 500), (3000, 3000), (8000, 1000)))
        self.assertEqual(outcome.ratio, Spread(median=2, low=1, high=8, count=3))

    def test_verdict_follows_the_direction_of_the_target(self) -> None:
        for target, verdict in (
            (at_most(1.9, 1), Verdict.SHORT),
            (at_most(2, 1), Verdict.MET),
            (at_most(3, 2), Verdict.AIM_MET),
            (at_least(2.1), Verdict.SHORT),
            (at_least(1, 3), Verdict.MET),
        ):
            self.assertEqual(summarize(row(target), rounds((2000, 1000))).verdict, verdict)

    def test_row_without_its_reference_is_not_measured(self) -> None:
        self.assertEqual(summarize(row(at_most(2)), [{"ours": {"ns": 1}}]).verdict, Verdict.FAILED)

    def test_table_tells_of_lost_rounds(self) -> None:
        group = Group("trips", "Trips", (row(at_most(2.2, 1.5)),))
        self.assertIn(
            "| `trip` | A trip | 2.50 µs | 1.00 µs | 2.50x (2.00 to 3.00) | ≤ 2.2x | ≤ 1.5x "
            "| short (2 of 3 rounds) |",
            table.markdown(group, [*rounds((2000, 1000), (3000, 1000)), {}]),
        )

    def test_numbers_have_three_digits(self) -> None:
        numbers = [table.number(value) for value in (0, 0.012345, 0.9999, 12345.6)]
        self.assertEqual(numbers, ["0", "0.0123", "1.00", "12,346"])

    def test_selection_leaves_out_what_is_opt_in_and_refuses_unknown_names(self) -> None:
        self.assertNotIn("restart", [group.name for group in select(GROUPS, [], remote=False)])
        (group,) = select(GROUPS, ["restart-t*"], remote=False)
        self.assertEqual([one.name for one in group.rows], ["restart-time"])
        self.assertRaises(LookupError, select, GROUPS, ["shm-latency"], remote=True)

    def test_instructions_belong_to_whoever_called_them(self) -> None:
        profile = """\
fn=darpc::Send(google::protobuf::MessageLite&)'main
0 7
cfn=memcpy'darpc::Send(google::protobuf::MessageLite&)'main
calls=1 0
0 5
+1 1
fn=memcpy'darpc::Send(google::protobuf::MessageLite&)'main
0 5
fn=memcpy'google::protobuf::Parse()'main
0 20
fn=memcpy'darpc::simnic::PostSend()'main
0 300
"""
        self.assertEqual(
            callgrind.own_costs(profile.splitlines()),
            {
                ("darpc", "darpc::Send(google::protobuf::MessageLite&)"): 8,
                ("darpc", "memcpy"): 5,
                ("protobuf", "memcpy"): 20,
                ("nic", "memcpy"): 300,
            },
        )


if __name__ == "__main__":
    unittest.main()
