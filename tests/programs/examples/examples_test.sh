#!/usr/bin/env bash
# Runs the examples as separate processes.
#
#   examples_test.sh BIN_DIR ADDRESS     ADDRESS has port 0
set -euo pipefail
[[ $# -eq 2 ]] || { echo "usage: $0 BIN_DIR ADDRESS" >&2; exit 2; }
bin=$1
any_port=$2

scratch=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; rm -rf "$scratch"' EXIT
mkfifo "$scratch/ready"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# serve PROGRAM [ARG...]: starts it, and sets `address`.
serve() {
  "$bin/$1" "$any_port" "${@:2}" >"$scratch/ready" &
  servers+=($!)
  read -r _ _ address <"$scratch/ready" || fail "$1 did not start"
}

# expect OUTPUT PROGRAM [ARG...]
expect() {
  local output
  output=$("$bin/$2" "${@:3}") || fail "${*:2} failed"
  [[ $output == "$1" ]] || fail "${*:2} printed: $output"
}

# refused PATTERN PROGRAM [ARG...]
refused() {
  local output
  if output=$("$bin/$2" "${@:3}" 2>&1); then fail "${*:2} succeeded"; fi
  # shellcheck disable=SC2053  # It is a pattern.
  [[ $output == $1 ]] || fail "${*:2} said: $output"
}

serve hello-server
expect 'Hello, you' hello-client "$address" you
expect $'Hello, a\nHello, b\nHello, c' epoll-client "$address" a b c

serve streams-server
expect $'2 entries\na\nb' streams-client "$address" a b
expect $'3 entries\na\nb\nc' streams-client "$address" c

serve bulk-server
expect 50000 bulk-client "$address" block 1234550000
half=$(seq 10000)
expect "$half" bulk-client "$address" block "${half//1/x}$half"

export SECRET=open-sesame
serve hooks-server 2>"$scratch/visits"
expect 'Hello, Ada' hooks-client "$address" Ada
refused 'PERMISSION_DENIED:*say who you are*' hooks-client "$address" ''
SECRET=guess refused 'UNAUTHENTICATED:*' hooks-client "$address" Eve
until grep -qx 'Ada has left; calls: 1' "$scratch/visits"; do
  ((SECONDS < 100)) || fail "the close hook did not run"
  sleep 0.05
done

serve cache-server
other=$address
serve cache-server
expect $'2\n1\n(none)' cache-client "$address,$other" a=1 b=2 c=3 b a z
expect 3 cache-client "$other,$address" c

serve chain-server
tail=$address
serve chain-server "$tail"
middle_process=${servers[-1]}
serve chain-server "$address"
head=$address
expect '3 copies of red' chain-client "$head" "$tail" colour red

kill -KILL "$middle_process"
wait "$middle_process" 2>/dev/null || true
refused 'UNAVAILABLE:*' chain-client "$head" "$tail" colour blue

serve tracing-server 2>"$scratch/inner"
serve tracing-server "$address" 2>"$scratch/outer"
trace=4bf92f3577b34da6a3ce929d0e0e4736
expect '2 hops' tracing-client "$address" "00-$trace-00f067aa0ba902b7-01"
span=$(sed -n "s/^trace $trace span \(.*\) parent 00f067aa0ba902b7 OK$/\1/p" "$scratch/outer")
grep -q "^trace $trace span .* parent ${span:-missing} OK$" "$scratch/inner" ||
  fail "the nested call left the trace: $(cat "$scratch/outer" "$scratch/inner")"
expect '2 hops' tracing-client "$address" "00-${trace%?}"$'\n'"-00f067aa0ba902b7-01"
grep -q ' parent none OK$' "$scratch/outer" || fail "a malformed traceparent was taken"
