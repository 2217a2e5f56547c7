# shellcheck shell=bash
# Sourced by the tests beside it, which take BIN_DIR and an address to listen on that names its
# transport, as shm://127.0.0.1:0 does. Starting a program is slow under emulation, so each run
# checks as much as it can.

[[ $# -ge 2 ]] || { echo "usage: $0 BIN_DIR LISTEN_ADDRESS" >&2; exit 2; }
tools=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../../tools")
listen=$2
transport=${listen%%://*}
# shellcheck source=tests/programs/common/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../programs/common/harness.sh" "$1"

# Every program finds the key here, unless a flag names another.
export DARPC_KEY_FILE=$scratch/key
echo 'the secret of this test' >"$DARPC_KEY_FILE"

declare -A pid_of address_of

printed() { [[ $out == "$(printf '%s\n' "$@")" ]] || fail "expected the lines '$*' but got: $out"; }
same() { diff -rq "$1" "$2" >&2 || fail "$2 differs from $1"; }
noise() { head -c "$1" /dev/urandom; }

# start NAME PROGRAM ARG...: logs to NAME.log, and keeps the address that NAME had before.
start() {
  [[ ${address_of[$1]:-} ]] || reserve_port
  start_server "$2" --listen "${address_of[$1]:-${listen%:*}:$free_port}" --polling blocking "${@:3}"
  mv server.log "$1.log"
  matches "$address" "^$transport://.*:[1-9][0-9]*$"
  pid_of[$1]=$server address_of[$1]=$address
}

# ends_with STATUS PID
ends_with() {
  local status=0
  wait "$2" 2>/dev/null || status=$?
  [[ $status -eq $1 ]] || fail "process $2 exited with $status, not $1"
}

# stop NAME [SIGNAL]
stop() {
  kill "-${2:-TERM}" "${pid_of[$1]}"
  ends_with 0 "${pid_of[$1]}"
}

crash() {
  kill -KILL "${pid_of[$1]}"
  ends_with 137 "${pid_of[$1]}"
}

start_namenode() { start namenode namenode-rpc "$@"; }
start_datanode() { start "$1" datanode-rpc --namenode "${address_of[namenode]}" "${@:2}"; }
start_memory() { start_datanode memory --capacity "${capacity:-64MiB}" --in-memory; }
start_disk() { start_datanode disk --capacity "${capacity:-64MiB}" --data-dir blocks; }
start_host() { start_datanode "$1" --capacity 64MiB --data-dir "$1" --host "$1"; }

# start_postgres: sets `url`. The database's owner may not enter the scratch directory.
# shellcheck disable=SC2034
start_postgres() {
  database=$(mktemp -d)
  trap 'kill -KILL $(jobs -p) 2>/dev/null || true; rm -rf "$scratch" "$database"' EXIT
  reserve_port
  "$tools/postgres" "$database" "$free_port" 2>postgres.log &
  pid_of[postgres]=$!
  url=postgresql://darpc:open-sesame@127.0.0.1:$free_port/postgres
  # Under emulation, making the database takes longer than `await` would wait.
  while [[ ! -e $database/data/postmaster.opts ]]; do
    kill -0 "${pid_of[postgres]}" || fail "PostgreSQL did not start"
    sleep 0.2
  done
  await pg_isready -q -h 127.0.0.1 -p "$free_port"
}

start_cluster() {
  start_namenode --data-dir names
  start_memory
  start_disk
  await_datanodes
}

stop_cluster() {
  stop memory
  stop disk
  stop namenode
}

# fs STATUS ARG...
fs() { run "$1" darpc-fs --namenode "${address_of[namenode]}" "${@:2}"; }

# df_matches PATTERN: in its JSON.
df_matches() {
  fs 0 df --json
  [[ $out =~ $1 ]]
}

# health_says ADDRESS TEXT
health_says() {
  out=$("$bin/darpc" health "$1" 2>/dev/null) || true
  [[ $out == *"$2"* ]]
}

await_datanodes() { await df_matches '"live": true.*"live": true'; }
