#!/usr/bin/env bash
# The built programs, with standard streams that are closed, full or unread.
#
#   streams_test.sh BIN_DIR
set -euo pipefail
# A server without stdout cannot announce a port, so the ports are fixed, in a namespace of their own.
[[ -n ${DARPC_TEST_IN_NAMESPACE:-} ]] ||
  DARPC_TEST_IN_NAMESPACE=1 exec unshare --map-root-user --net "$0" "$@"
PATH=$PATH:/usr/sbin ip link set lo up
# shellcheck source=tests/programs/common/harness.sh
source "$(dirname "$0")/harness.sh"

# exec_without STREAMS PROGRAM ARG...: STREAMS has the digits of the descriptors to close.
exec_without() {
  [[ $1 != *0* ]] || exec <&-
  [[ $1 != *1* ]] || exec >&-
  [[ $1 != *2* ]] || exec 2>&-
  exec "$bin/$2" "${@:3}"
}

# fails_without STREAMS PROGRAM ARG...
fails_without() {
  local status=0
  (exec_without "$@") 2>err || status=$?
  err=$(<err)
  [[ $status -eq 1 || $status -eq 2 ]] || fail "${*:2} without $1 exited with $status: $err"
}

accepts_calls() { "$bin/darpc" list "$address" &>/dev/null; }
has_shm_connection() { grep -q memfd: "/proc/$1/maps"; }

# holds_nothing_in PID STREAMS
holds_nothing_in() {
  local fd target
  for fd in 0 1 2; do
    target=$(readlink "/proc/$1/fd/$fd") || true
    [[ $2 != *$fd* || $target == /dev/null ]] || fail "without $2, descriptor $fd is '$target'"
  done
}

# keeps_out_of STREAMS SERVER ARG...
keeps_out_of() {
  exec_without "$@" --listen "$address" >/dev/null 2>server.log &
  server=$!
  await accepts_calls
  holds_nothing_in "$server" "$1"
  stop_server
}

servers_keep_their_files_off_closed_streams() {
  local streams namenode namenode_pid
  start_server namenode-rpc --listen shm://127.0.0.1:0 --in-memory
  namenode=$address namenode_pid=$server
  address=shm://127.0.0.1:9000
  for streams in 2 0 1 01 02 12 012; do
    keeps_out_of "$streams" namenode-rpc --data-dir names
    keeps_out_of "$streams" datanode-rpc --data-dir blocks --capacity 1m --namenode "$namenode"
    keeps_out_of "$streams" darpc-bench server
  done
  start_server namenode-rpc --listen "$address" --data-dir names
  stop_server
  server=$namenode_pid
  stop_server
}

server_outlives_the_reader_of_its_output() {
  local unread
  echo short >weak.key # It draws a warning before the server has started.
  local -x DARPC_KEY_FILE=weak.key
  exec {unread}> >(:)
  wait "$!"
  env --default-signal=PIPE "$bin/namenode-rpc" --listen "$address" --data-dir names \
    1>&"$unread" 2>&1 &
  server=$!
  await accepts_calls
  run 0 darpc-fs --namenode "$address" mkdir /made
  stop_server
}

clients_keep_their_connections_off_closed_streams() {
  local streams line command client
  for streams in 0 1 2 01 02 12 012; do
    for line in "darpc stats $address --watch --interval 1h" \
      "darpc-fs bench --seconds 3600 --depth 1" \
      "darpc-bench paced --listen shm://127.0.0.1:0 --rate 1 --seconds 3600"; do
      read -ra command <<<"$line"
      exec_without "$streams" "${command[@]}" &>/dev/null &
      client=$!
      await has_shm_connection "$client"
      holds_nothing_in "$client" "$streams"
      kill -KILL "$client"
      wait "$client" 2>/dev/null || true
    done
  done
}

closed_stdin_is_not_empty_input() {
  local name
  run 0 darpc-fs put - /kept <<<precious
  for name in - /dev/stdin /dev/fd/0; do
    fails_without 0 darpc-fs put "$name" /kept
    has "$err" 'it is closed'
  done
  run 0 darpc-fs cat /kept
  [[ $out == precious ]] || fail "the file now holds '$out'"
  fails_without 0 darpc call "$address" namenode.NameNode/Ping -
  has "$err" 'cannot read stdin'
  (exec_without 0 darpc call "$address" namenode.NameNode/Ping) >/dev/null
}

descriptor_that_was_not_inherited_is_closed() {
  local fd
  for fd in 3 4 5 6; do
    run 1 darpc-fs get /kept "/dev/fd/$fd" 3>&- 4>&- 5>&- 6>&-
    has "$err" 'it is closed'
  done
}

lost_results_are_a_failure() {
  local line command
  for line in 'darpc-fs cat /kept' 'darpc-fs get /kept /dev/stdout' 'darpc-fs ls' \
    "darpc list $address" 'darpc-bench floor copy --seconds 0.001' 'namenode-rpc --version' \
    'datanode-rpc --help' 'protoc-gen-darpc --version'; do
    read -ra command <<<"$line"
    fails_without 1 "${command[@]}"
    has "$err" stdout
    fails_without '' "${command[@]}" >/dev/full
    has "$err" stdout
  done
}

run_tests servers_keep_their_files_off_closed_streams server_outlives_the_reader_of_its_output
start_server namenode-rpc --listen shm://127.0.0.1:0 --in-memory
export DARPC_NAMENODE=$address
start_server datanode-rpc --listen shm://127.0.0.1:0 --in-memory --capacity 1m
address=$DARPC_NAMENODE
run_tests clients_keep_their_connections_off_closed_streams closed_stdin_is_not_empty_input \
  descriptor_that_was_not_inherited_is_closed lost_results_are_a_failure
