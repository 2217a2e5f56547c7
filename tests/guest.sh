#!/usr/bin/env bash
# Every test on real verbs, in one boot of the Soft-RoCE guest. Run it from the project's root:
#
#   tools/softroce-run tests/guest.sh BIN_DIR
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 BIN_DIR" >&2; exit 2; }

# The programs start several times faster from the guest's own memory.
bin=$(mktemp -d)
cp "$1"/{darpc_tests,darpc_lifecycle_tests,darpc_test_peer,darpc_test_zoo,darpc,darpc-bench} \
  "$1"/{darpc-fs,namenode-rpc,datanode-rpc,namenode_tests,datanode_tests,namenode_client_tests} \
  "$1"/{hello,bulk,cache,chain,hooks,streams,tracing}-{server,client} "$1"/epoll-client "$bin"

# chosen_tests EXECUTABLE FILTER
chosen_tests() {
  DARPC_TEST_IN_GUEST=1 DARPC_TEST_RDMA_HOST=192.0.2.1 \
    "$bin/$1" --gtest_brief=1 --gtest_filter="$2" | tee "$bin/log"
  grep -q '^\[  PASSED  \] [1-9]' "$bin/log"
}

# verbs_tests EXECUTABLE LEFT_OUT
verbs_tests() { chosen_tests "$1" "*/Verbs*-$2"; }

verbs_tests darpc_lifecycle_tests ''

# A thousand connections take a minute here, so only one kind of client makes them.
verbs_tests darpc_tests '*CloseCycles*Active:*CloseCycles*Passive:*CloseCycles*Epoll'

# A process cannot remove a device that it has had open, so the tests leave these behind.
for device in rxe3 rxe_near rxe_far rxe8{1,2,3}; do rdma link delete "$device"; done
ip link delete net3
ip link delete near
ip link delete switch

# To save time, without the cases in which the transport matters least.
chosen_tests namenode_tests 'AdmissionTest.Clients*:Registry.*:StorageClassTest.*:In/*/RocksDb'
verbs_tests datanode_tests \
  '*Membership*:*Report*:*DiskTest.*NameNode*:*Joining*:*Restart*Garbage*:*Rollback*History*'
verbs_tests namenode_client_tests '*Fsck*:*Flipped*:*IsFullIsAvoided*:*AvoidedDatanode*:*Lease*:*NewNamespace*'
tests/namenode/cli/names_test.sh "$bin" rdma://192.0.2.1:0
tests/namenode/cli/transfers_test.sh "$bin" rdma://192.0.2.1:0 /usr/include/google
tests/namenode/cli/failover_test.sh "$bin" rdma://192.0.2.1:0

tests/programs/bench/bench_test.sh "$bin" rdma://198.51.100.1:0
tests/programs/examples/examples_test.sh "$bin" rdma://192.0.2.1:0
tests/programs/command/brief_test.sh "$bin" rdma://192.0.2.1:0
tools/demo --built rdma://192.0.2.1:0
tests/programs/doctor/guest_test.sh "$bin" # Last, since it remakes the devices.
