#!/usr/bin/env bash
# Under `ulimit -v`, the servers' default limits keep them from running out of memory.
#
#   address_space_test.sh BIN_DIR
set -euo pipefail
# shellcheck source=tests/programs/common/harness.sh
source "$(dirname "$0")/harness.sh"

# start_limited PROGRAM ARG...
start_limited() { bin=/usr/bin start_server prlimit --as=$((700 << 20)) "$@"; }

full_namenode_refuses_new_files_and_goes_on() {
  start_limited "$bin/namenode-rpc" --in-memory --listen shm://127.0.0.1:0
  run 1 darpc-fs --namenode "$address" bench lookup --nodes 9000000 --keep --dir /tree
  has "$err" 'the namespace is full'
  run 0 darpc-fs --namenode "$address" stat /tree
  run 0 darpc-fs --namenode "$address" rm -r /tree
  await "$bin/darpc-fs" --namenode "$address" mkdir /again 2>/dev/null
  stop_server
}

requests_that_do_not_fit_wait_for_their_turn() {
  local client clients=()
  { echo -n '{"delay_ms": 100, "message": "' && head -c 20000000 /dev/zero | tr '\0' x && echo '"}'; } >order
  start_limited "$bin/darpc_test_zoo" shm://127.0.0.1:0 open
  for client in {1..4}; do
    "$bin/darpc" load "$address" zoo.Keeper/Obey @order --depth 10 --calls 10 --timeout 2m &>"$client.log" &
    clients+=($!)
  done
  for client in "${clients[@]}"; do wait "$client" || fail "a client's calls have failed"; done
  run 0 darpc health "$address"
}

run_tests full_namenode_refuses_new_files_and_goes_on requests_that_do_not_fit_wait_for_their_turn
