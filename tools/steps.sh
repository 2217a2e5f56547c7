# shellcheck shell=bash
# Sourced after setup.sh. Runs a script's steps, some in the background, and reports their times.
# A step that fails ends the script, which relies on `set -e`: never call a step in a condition.

# A script that another one calls adds its steps to the caller's summary.
prints_summary=
if [[ -z ${STEPS_DIRECTORY:-} ]]; then
  prints_summary=yes
  STEPS_DIRECTORY=$(mktemp -d)
  export STEPS_DIRECTORY
  touch "$STEPS_DIRECTORY/summary"
fi
declare -A background_steps=() # The process group of each, by the step's name.

# step_line NAME OUTCOME SECONDS
step_line() { printf '%-18s %-8s %3d min %02d s\n' "$1" "$2" $(($3 / 60)) $(($3 % 60)); }

# record_step NAME OUTCOME START
record_step() { say "$(step_line "$1" "$2" $((SECONDS - $3)) | tee -a "$STEPS_DIRECTORY/summary")"; }

# step NAME COMMAND...
step() (
  # shellcheck disable=SC2034  # The traps read them.
  step_name=$1 step_outcome=FAILED step_start=$SECONDS
  trap 'step_outcome=stopped; exit 1' INT TERM
  trap 'record_step "$step_name" "$step_outcome" "$step_start"' EXIT
  say "$step_name"
  "${@:2}"
  step_outcome=passed
)

# start_step NAME COMMAND...: runs a step in the background, and prints its output when it ends.
start_step() {
  say "$1, in the background"
  set -m # The step gets its own process group, and does not ignore SIGINT.
  (
    step_log=$STEPS_DIRECTORY/$1.log
    exec 3>&1 &>"$step_log"
    trap 'exit 1' TERM
    trap 'cat "$step_log" >&3' EXIT
    step "$@"
  ) </dev/null &
  set +m
  background_steps[$1]=$!
}

# await_step NAME
await_step() {
  local status=0
  if kill -0 "${background_steps[$1]}" 2>/dev/null; then say "waiting for $1"; fi
  wait "${background_steps[$1]}" || status=$?
  unset "background_steps[$1]"
  return "$status"
}

end_steps() {
  local status=$? group outcome=passed
  for group in "${background_steps[@]}"; do
    status=$((status ? status : 1)) # Nobody has seen this step pass.
    kill -- "-$group" 2>/dev/null || true
    wait "$group" || true
  done
  if [[ $prints_summary ]]; then
    [[ $status -eq 0 ]] || outcome=FAILED
    say "summary (steps overlap, so their times add up to more than the total)"
    step_line total $outcome $SECONDS | cat "$STEPS_DIRECTORY/summary" - >&2
    rm -r "$STEPS_DIRECTORY"
  fi
  exit "$status"
}
trap 'exit 130' INT
trap 'exit 143' HUP TERM
trap end_steps EXIT
