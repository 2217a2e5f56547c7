#!/usr/bin/env bash
# A datanode whose NameNode is on another machine. Two network namespaces stand for the machines.
#
#   remote_test.sh BIN_DIR
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 BIN_DIR" >&2; exit 2; }

if [[ -z ${REMOTE_TEST_ISOLATED:-} ]]; then
  isolate=(unshare --map-root-user --net)
  "${isolate[@]}" true || { echo "skipped: this user may not make namespaces" >&2; exit 77; }
  REMOTE_TEST_ISOLATED=1 exec "${isolate[@]}" "$0" "$@"
fi
PATH=$PATH:/usr/sbin
# shellcheck source=tests/programs/common/harness.sh
source "$(dirname "$0")/../../programs/common/harness.sh"

here=192.0.2.1 there=192.0.2.2
echo 'the secret of this test' >key
export DARPC_KEY_FILE=$scratch/key

start_namenode_elsewhere() {
  mkfifo started
  ip link set lo up
  # shellcheck disable=SC2016  # The inner shell expands them.
  unshare --net bash -ec '
    ip link add name far type veth peer name near netns "$1"
    ip address add "$2/24" dev far
    ip link set far up
    exec "$3" --listen "tcp://$2:9060" --data-dir names' - $$ $there "$bin/namenode-rpc" \
    >started 2>namenode.log &
  exec 4<started
  read -r -t 100 -u 4 || fail "the NameNode did not start"
  ip address add $here/24 dev near
  ip link set near up
}

# says TEXT ARG...: a datanode with those arguments comes to log that.
says() {
  local deadline=$((SECONDS + 60))
  : >datanode.log
  "$bin/datanode-rpc" --namenode tcp://$there:9060 --capacity 1m --in-memory "${@:2}" \
    &>>datanode.log &
  until grep -q -- "$1" datanode.log; do
    ((SECONDS < deadline)) || fail "the log never said '$1'"
    sleep 0.05
  done
  kill -KILL $!
  wait $! 2>/dev/null || true
}

local_address_is_refused_with_the_cure() {
  says 'nobody can reach 127.0.0.1:.*give --listen' --listen 127.0.0.1:0
  says 'nobody can reach localhost:.*give --listen' --listen localhost:0 --advertise $here:0
  says 'nobody can reach shm://.*give --listen' --listen shm://$here:0
  says 'nobody can reach \[::1\]:.*give --advertise' --listen $here:0 --advertise '[::1]:0'
}

address_on_the_network_is_accepted() {
  says "in service as .* at $here:" --listen 0.0.0.0:0
}

start_namenode_elsewhere
run_tests local_address_is_refused_with_the_cure address_on_the_network_is_accepted
