# shellcheck shell=bash
# Sourced by each test of the darpc command, for which it starts a server. They all take BIN_DIR and
# a LISTEN_ADDRESS that names its transport, as shm://127.0.0.1:0 does.
set -euo pipefail
[[ $# -eq 2 ]] || { echo "usage: $0 BIN_DIR LISTEN_ADDRESS" >&2; exit 2; }
bin=$1
listen=$2
transport=${listen%%://*}
exec </dev/null # The test runner may have given it a pipe.

scratch=$(mktemp -d)
server=
client=
trap '[[ -z $client ]] || kill -KILL "$client" || true; stop_server; rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED in ${FUNCNAME[-2]}: $*" >&2
  exit 1
}

has() { [[ $1 == *"$2"* ]] || fail "expected '$2' in: $1"; }
lacks() { [[ $1 != *"$2"* ]] || fail "expected no '$2' in: $1"; }
matches() { [[ $1 =~ $2 ]] || fail "expected a match for '$2' in: $1"; }
printed() { [[ $out == "$(printf '%s\n' "$@")" ]] || fail "expected the lines '$*' but got: $out"; }

# start_server MODE...: replaces the server, and sets `address`.
start_server() {
  local ready
  stop_server
  rm -f "$scratch/ready"
  mkfifo "$scratch/ready"
  "$bin/darpc_test_zoo" "$listen" "$@" >"$scratch/ready" &
  server=$!
  read -r -t 100 ready <"$scratch/ready" || fail "the server did not start"
  matches "$ready" "^listening on $transport://"
  address=${ready#listening on }
}

stop_server() {
  [[ -n $server ]] || return 0
  kill -KILL "$server"
  wait "$server" 2>/dev/null || true
  server=
}

# darpc STATUS ARG...: expects that exit status, and sets `out` and `err`.
darpc() {
  local status=0
  out=$("$bin/darpc" "${@:2}" 2>"$scratch/err") || status=$?
  err=$(<"$scratch/err")
  [[ $status -eq $1 ]] || fail "darpc ${*:2} exited with $status, not $1: $err"
}

# call STATUS METHOD ARG... and load STATUS METHOD ARG...
call() { darpc "$1" call "$address" "zoo.Keeper/$2" "${@:3}"; }
load() { darpc "$1" load "$address" "zoo.Keeper/$2" "${@:3}"; }

# start_client ARG...: runs darpc in the background, with stdin from descriptor 3, and both stdout
# and stderr to descriptor 4.
start_client() {
  rm -f "$scratch"/{in,out}
  mkfifo "$scratch"/{in,out}
  "$bin/darpc" "$@" <"$scratch/in" >"$scratch/out" 2>&1 &
  client=$!
  exec 3>"$scratch/in" 4<"$scratch/out"
}

# await_line PATTERN: reads the client's lines until one matches, and sets `out` to that.
await_line() {
  local deadline=$((SECONDS + 60))
  while ((SECONDS < deadline)) && read -r -t 60 out <&4; do
    [[ ! $out =~ $1 ]] || return 0
  done
  fail "the client printed no match for '$1'"
}

# await_client STATUS: expects that exit status, and sets `out` to what was still unread.
await_client() {
  local status=0
  out=$(timeout 60 cat <&4) || fail "the client did not end"
  wait "$client" || status=$?
  client=
  exec 3>&- 4<&-
  [[ $status -eq $1 ]] || fail "the client exited with $status, not $1: $out"
}

# number KEY: its value in the JSON of `out`.
number() {
  matches "$out" "\"$1\":([0-9]+)"
  echo "${BASH_REMATCH[1]}"
}

start_server open
