# shellcheck shell=bash
# What the doctor's two scripts share. They set `bin` first.
: "${bin:?}"

scratch=$(mktemp -d)
server=
under=() # A command that runs the doctor, such as setpriv.
trap '[[ -z $server ]] || kill -KILL "$server"; rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED in ${FUNCNAME[*]:1}: $*" >&2
  exit 1
}

has() { [[ $out == *"$1"* ]] || fail "expected '$1' in: $out"; }
lacks() { [[ $out != *"$1"* ]] || fail "did not expect '$1' in: $out"; }

# doctor STATUS ARG...: expects that exit status, and sets `out` and `err`.
doctor() {
  local status=0
  out=$("${under[@]}" "$bin/darpc" doctor "${@:2}" 2>"$scratch/err") || status=$?
  err=$(<"$scratch/err")
  [[ $status -eq $1 ]] || fail "doctor ${*:2} exited with $status, not $1: $out $err"
}

# finds 'SEVERITY [NAME]'...: these are the last report's warnings and errors, in order.
finds() {
  local found
  found=$(sed -nE 's/^  ((warning|error) \[[a-z-]+\]):.*/\1/p' <<<"$out")
  [[ $found == "$(printf '%s\n' "$@")" ]] || fail "expected the findings '$*' in: $out"
}

# cure NAME [SED_SCRIPT]: runs the commands that the last report gives for a finding. The script
# fills in their capitals.
cure() {
  local commands
  commands=$(awk -v name="[$1]:" '/^  [a-z]/ {on = $2 == name} on && sub(/^ +\$ /, "")' <<<"$out" |
    sed "${2:-}")
  [[ -n $commands ]] || fail "no command cures $1 in: $out"
  eval "$commands"
}

# For cures to call.
sudo() { "$@"; }
darpc() { doctor 0 "${@:2}"; }

# start_program PROGRAM ARG...: starts a server, and sets `port`.
start_program() {
  local ready
  rm -f "$scratch/ready"
  mkfifo "$scratch/ready"
  "$bin/$1" "${@:2}" >"$scratch/ready" 2>"$scratch/log" &
  server=$!
  read -r -t 100 ready <"$scratch/ready" || fail "$1 did not start: $(<"$scratch/log")"
  export port=${ready##*:}
}

# start_server ADDRESS ARG...
start_server() { start_program namenode-rpc --in-memory --listen "$@"; }

stop_server() {
  kill "$server"
  wait "$server"
  server=
}
