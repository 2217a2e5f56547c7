#!/usr/bin/env bash
# Every test on real verbs, in one boot of the Soft-RoCE guest. Run it from the project's root:
#
#   tools/softroce-run tests/guest.sh BIN_DIR
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 BIN_DIR" >&2; exit 2; }

# The programs start several times faster from the guest's own memory.
bin=$(mktemp -d)
cp "$1"/{darpc_tests,darpc_test_peer,darpc_test_zoo,darpc,darpc-bench,darpc-fs,namenode-rpc} \
  "$1"/{hello,cache,chain,tracing}-{server,client} "$bin"

# A thousand connections take a minute here, so only one kind of client makes them.
filter='*/Verbs*-*CloseCycles*Active:*CloseCycles*Passive:*CloseCycles*Epoll'
DARPC_TEST_IN_GUEST=1 DARPC_TEST_RDMA_HOST=192.0.2.1 \
  "$bin/darpc_tests" --gtest_brief=1 --gtest_filter="$filter" | tee "$bin/log"
grep -q '^\[  PASSED  \] [1-9]' "$bin/log"

tests/namenode/programs_test.sh "$bin" rdma://192.0.2.1:0
tests/bench/bench_test.sh "$bin" rdma://198.51.100.1:0
tests/examples/examples_test.sh "$bin" rdma://192.0.2.1:0
tests/command/brief_test.sh "$bin" rdma://192.0.2.1:0
tools/demo --built rdma://192.0.2.1:0
tests/doctor/guest_test.sh "$bin" # Last, since it remakes the devices.
