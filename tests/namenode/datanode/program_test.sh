#!/usr/bin/env bash
# datanode-rpc as a process: program_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
[[ $# -eq 2 ]] || { echo "usage: $0 BIN_DIR LISTEN_ADDRESS" >&2; exit 2; }
listen=$2
set -- "$1"
# shellcheck source=tests/programs/common/harness.sh
source "$(dirname "$0")/../../programs/common/harness.sh"

echo "the secret that this cluster shares" >key
echo "the secret of some other cluster" >other.key

start_namenode() {
  start_server namenode-rpc --in-memory --listen "$1" --key-file key
  mv server.log namenode.log
  namenode=$address namenode_pid=$server
}

start_datanode() { start_server datanode-rpc --listen "$listen" --namenode "$namenode" "$@"; }

await_log() {
  for _ in {1..600}; do
    grep -q "$1" server.log && return
    sleep 0.1
  done
  fail "the log never said '$1'"
}

wrong_usage_is_named() {
  run 0 datanode-rpc --help
  has "$out" --advertise
  run 2 datanode-rpc --listen "$listen" --namenode "$namenode" --in-memory
  has "$err" --capacity
  run 2 datanode-rpc --listen "$listen" --namenode "$namenode" --capacity 1m --in-memory \
    --advertise 0.0.0.0:1
  has "$err" wildcard
  run 2 datanode-rpc --listen "$listen" --namenode "$namenode" --capacity 1m --data-dir ''
  has "$err" --data-dir
}

is_in_service_when_announced_and_keeps_its_directory_to_itself() {
  local options=(--key-file key --capacity 1g --data-dir deep/data) identity
  start_datanode "${options[@]}"
  run 0 darpc health "$address" --key-file key
  run 1 datanode-rpc --listen "$listen" --namenode "$namenode" "${options[@]}"
  has "$err" "in use by another process"
  identity=$(head -n 3 deep/data/identity)
  kill -KILL "$server"
  wait "$server" 2>/dev/null || true

  start_datanode "${options[@]}"
  run 0 darpc health "$address" --key-file key
  [[ $(head -n 3 deep/data/identity) == "$identity" ]] || fail "the identity changed"
  stop_server
}

is_announced_with_a_wrong_key_but_says_so() {
  start_datanode --key-file other.key --capacity 1m --in-memory
  await_log "check --key-file"
  run 1 darpc health "$address" --key-file other.key
  has "$out$err" "check --key-file"
  stop_server
}

start_namenode "$listen"
run_tests wrong_usage_is_named is_in_service_when_announced_and_keeps_its_directory_to_itself \
  is_announced_with_a_wrong_key_but_says_so
server=$namenode_pid
stop_server
