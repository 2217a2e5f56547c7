#!/usr/bin/env bash
# Checks that darpc-bench works and reports honestly. It judges no speed.
#
#   bench_test.sh BIN_DIR LISTEN_ADDRESS
set -euo pipefail
[[ $# -eq 2 ]] || { echo "usage: $0 BIN_DIR LISTEN_ADDRESS" >&2; exit 2; }
bench=$1/darpc-bench
listen=$2

server=
key=$(mktemp)
trap '[[ -z $server ]] || kill -KILL "$server"; rm -f "$key"' EXIT
echo 'the secret of this test' >"$key"

# expect STATUS PATTERN ARG...
expect() {
  local output status=0
  output=$("$bench" "${@:3}" 2>&1) || status=$?
  [[ $status -eq $1 && $output =~ $2 ]] && return
  echo "FAILED: darpc-bench ${*:3} exited with $status and printed: $output" >&2
  exit 1
}

# report SIZE DEPTH [MORE_FIELDS]: the pattern of a run without errors.
report() {
  local n='[1-9][0-9]*'
  echo "^\{\"transport\": \"${transport:-${listen%%://*}}\", \"size\": $1, \"depth\": $2, \"calls\": $n," \
    "\"errors\": 0, \"calls_per_s\": [0-9.]+, \"bytes_per_s\": [0-9.]+, \"p50_ns\": $n," \
    "\"p99_ns\": $n, \"p999_ns\": $n${3:-}\}$"
}

# Its own server needs no key from the user, and takes no settings from the environment.
DARPC_METRICS=nowhere expect 0 "$(report 32 1)" latency --listen "$listen" --seconds 0.1 --json
expect 0 "$(report 9000 5)" throughput --listen "$listen" --seconds 0.1 --json --size 9000 --depth 5 \
  --no-statistics
expect 0 "$(report 1048576 2)" bulk --listen "$listen" --seconds 0.1 --json
expect 0 "$(report 65536 2)" bulk --listen "$listen" --seconds 0.1 --json --size 64KiB --trust-peers
expect 0 "$(report 5 3)" bulk --listen "$listen" --seconds 0.1 --json --push --size 5 --depth 3
expect 0 "$(report 32 6)" throughput --listen "$listen" --seconds 0.1 --json --depth 6 \
  --connections 3 --idle 2
# However fast the machine is, no more than five calls are planned.
expect 0 '"calls": [1-5], "errors": 0,.*"beside_bytes_per_s": [0-9.]+}$' paced --listen "$listen" \
  --seconds 0.25 --json --rate 20 --beside 64KiB
for scenario in keyed restart hedge; do
  expect 0 '"calls": [1-9][0-9]*, "errors": 0,' fleet "$scenario" --listen "$listen" --seconds 0.1 --json --depth 8
done
expect 2 'depth' throughput --depth 0

if [[ $listen == shm:* ]]; then
  floor() { transport="bare $1" && expect 0 "$(report "$2" "$3")" floor "${@:4}" --seconds 0.02 --json; }
  floor 'shared memory' 8 1 ping-pong
  floor 'ring with protobuf' 32 8 protobuf --depth 8
  floor 'two-copy ring' 40000 1 two-copy --size 40000
  floor sockets 32 1 sockets
  floor copy 4096 1 copy --size 4KiB
  floor fdatasync 32 1 fdatasync --directory "${key%/*}"
  unset transport
  expect 2 'up to 48' floor protobuf --size 49
fi

coproc "$bench" server --listen "$listen" --key-file "$key"
server=$COPROC_PID
read -r ready <&"${COPROC[0]}"
address=${ready#listening on }
expect 1 UNAUTHENTICATED latency --connect "$address"
export DARPC_KEY_FILE=$key
expect 0 "$(report 0 64)" throughput --connect "$address" --seconds 0.1 --json --size 0
# A request that is beyond this server's limit is an error, and no call.
expect 1 '"calls": 0, "errors": 1,.*the limit is' latency --connect "$address" --size 67108900 --json

kill -TERM "$server"
wait "$server"
server=
expect 1 'nobody is listening' latency --connect "$address"
