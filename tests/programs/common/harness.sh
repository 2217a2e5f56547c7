# shellcheck shell=bash
# Sourced by the tests beside it, which take BIN_DIR. Moves into a scratch directory.

[[ $# -eq 1 ]] || { echo "usage: $0 BIN_DIR" >&2; exit 2; }
bin=$(realpath "$1")
scratch=$(mktemp -d)
cd "$scratch" || exit
umask 077
# shellcheck disable=SC2046  # One word for each job.
trap 'kill -KILL $(jobs -p) 2>/dev/null || true; rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED: $*" >&2
  tail -n 20 ./*.log >&2 || true
  exit 1
}

has() { [[ $1 == *"$2"* ]] || fail "expected '$2' in: $1"; }
lacks() { [[ $1 != *"$2"* ]] || fail "did not expect '$2' in: $1"; }
matches() { [[ $1 =~ $2 ]] || fail "expected a match for '$2' in: $1"; }

# await COMMAND...: until it succeeds.
await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 0.05
  done
}

# run STATUS PROGRAM ARG...: expects that exit status, and sets `out` and `err`.
# shellcheck disable=SC2034
run() {
  local status=0
  out=$(timeout 60 "$bin/$2" "${@:3}" 2>err) || status=$?
  err=$(<err)
  [[ $status -eq $1 ]] || fail "${*:2} exited with $status, not $1: $err"
}

# reserve_port: sets `free_port`, for a server that is stopped and started again. Meanwhile any process
# could get a port that the system had chosen. tests/support/ports.h locks the same blocks of ports.
reserve_port() {
  local block lock
  for ((block = 160; ${free_port:-63} % 64 == 63; block++)); do
    ((block < 512)) || fail "no block of ports is free"
    exec {lock}>>"/tmp/darpc-test-ports-$block" || continue
    if flock -n "$lock"; then free_port=$((block * 64)); else exec {lock}>&-; fi
  done
  free_port=$((free_port + 1))
  if grep -qs ":$(printf %04X "$free_port") 0*:0000 0A" /proc/net/tcp{,6}; then reserve_port; fi
}

# start_server PROGRAM ARG...: sets `address`, and leaves the rest of its stdout on descriptor 3.
# shellcheck disable=SC2034
start_server() {
  local ready
  rm -f ready && mkfifo ready
  "$bin/$1" "${@:2}" >ready 2>server.log &
  server=$!
  exec 3<ready
  read -r -t 100 -u 3 ready || fail "$1 did not start"
  address=${ready#listening on }
}

stop_server() {
  kill -TERM "$server"
  wait "$server" || fail "the server exited with $?"
}

run_tests() {
  local test
  for test; do
    echo "== $test"
    "$test"
  done
}
