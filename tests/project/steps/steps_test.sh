#!/usr/bin/env bash
# Runs .ci/run and tools/test with stubs in place of the build tools, and makes each step fail.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../../..")
# shellcheck source=tests/programs/common/harness.sh
source "$root/tests/programs/common/harness.sh" .
bin=$scratch
unset STEPS_DIRECTORY CI

mkdir .ci tools stubs
cp "$root/.ci/run" .ci
cp "$root"/tools/{test,setup.sh,steps.sh} tools
echo 'install_packages() { :; }' >>tools/setup.sh
# The stub fails if its command line matches FAIL, and does not end if the line matches HANG.
cat >stub <<'STUB'
#!/usr/bin/env bash
line="${0##*/} $*"
echo "ran $line"
if [[ $line =~ ${HANG:-^$} ]]; then echo $$ >hanging.new && mv hanging.new hanging && exec sleep 100; fi
[[ $line =~ ${FAIL:-^$} ]] || exit 0
while [[ ${HANG:-} && ! -e hanging ]]; do sleep 0.05; done
echo "the stub failed" >&2
exit 1
STUB
chmod +x stub
for name in stubs/{cmake,ctest} tools/{fuzz,lint,softroce-run}; do ln -s ../stub "$name"; done
PATH=$scratch/stubs:$PATH

every_step_runs_and_is_timed() {
  local name
  run 0 .ci/run
  for name in packages lint {host,asan,tsan}' '{build,tests} 'softroce tests' total; do
    matches "${err#*summary}" "$name +passed +[0-9]+ min [0-9]+ s"
  done
  for name in 'ctest --test-dir build'{,-asan,-tsan}' ' fuzz lint 'softroce-run tests/guest.sh'; do
    has "$out" "ran $name"
  done
}

# fails_at STEP COMMAND_PATTERN
fails_at() {
  FAIL=$2 run 1 .ci/run
  has "$out$err" 'the stub failed'
  matches "${err#*summary}" "$1 +FAILED.*total +FAILED"
}

failure_of_any_step_fails_the_run_and_is_shown() {
  fails_at 'host build' '^cmake -S . -B build '
  fails_at 'asan build' '^cmake -S . -B build-asan'
  fails_at 'tsan build' '^cmake --build build-tsan'
  fails_at 'host tests' '^ctest --test-dir build '
  fails_at 'asan tests' '^ctest --test-dir build-asan'
  fails_at 'asan tests' '^fuzz'
  fails_at 'tsan tests' '^ctest --test-dir build-tsan'
  fails_at 'softroce tests' '^softroce-run'
  fails_at lint '^lint'
}

failure_stops_the_steps_in_the_background() {
  HANG=^softroce-run FAIL=^ctest run 1 .ci/run
  matches "$err" 'softroce tests +stopped'
  [[ ! -e /proc/$(<hanging) ]] || fail "the guest's stub is still running"
}

default_needs_one_build() {
  run 0 tools/test
  has "$out" 'ran ctest --test-dir build '
  has "$out" 'ran softroce-run tests/guest.sh'
  lacks "$out$err" san
}

guest_that_cannot_start_is_skipped_outside_ci() {
  FAIL=^softroce-run run 0 tools/test
  has "$err" 'passed, without the Soft-RoCE tests'
}

run_tests every_step_runs_and_is_timed failure_of_any_step_fails_the_run_and_is_shown \
  failure_stops_the_steps_in_the_background default_needs_one_build \
  guest_that_cannot_start_is_skipped_outside_ci
