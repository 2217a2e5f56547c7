#!/usr/bin/env bash
# Installs a build of darpc, and uses it from projects outside the checkout as a user would.
#
#   package_test.sh CMAKE BUILD_DIR
#
# CXX, CXXFLAGS and CMAKE_GENERATOR apply to those projects.
set -euo pipefail
[[ $# -eq 2 ]] || { echo "usage: $0 CMAKE BUILD_DIR" >&2; exit 2; }
cmake=$1
build_dir=$2
here=$(cd "$(dirname "$0")" && pwd)
hello=$here/../../examples/hello

scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$scratch"' EXIT
work="$scratch/with space"
prefix=$work/prefix

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

configure() { "$cmake" -S "$work/$1" -B "$work/$1 build" -DCMAKE_PREFIX_PATH="$prefix"; }
build() { "$cmake" --build "$work/$1 build" --parallel 2 "${@:2}"; }

package_works_after_it_is_moved() {
  "$cmake" --install "$build_dir" --prefix "$scratch/installed" >/dev/null
  mkdir "$work"
  mv "$scratch/installed" "$prefix"
  [[ $("$prefix/bin/protoc-gen-darpc" --version) == 'protoc-gen-darpc '[0-9]* ]] ||
    fail "the installed plugin does not run"
}

reference_example_builds_and_runs() {
  cp -r "$here/consumer" "$work"
  cp "$hello/greeter.proto" "$work/consumer"
  mkdir "$work/other protos" "$work/consumer/sub dir"
  echo 'syntax = "proto3"; message Outside {}' >"$work/other protos/outside.proto"
  echo 'syntax = "proto3"; import "outside.proto";
        service Inside { rpc Get(Outside) returns (Outside); }' \
    >"$work/consumer/sub dir/inside.proto"
  configure consumer
  build consumer
  "$work/consumer build/app" | diff - <(printf 'Hello, %s\n' one one one first second)
}

regenerates() {
  local log
  log=$(build consumer --target inside_proto) || fail "$log"
  [[ $log == *'Generating C++ from sub dir/inside.proto'* ]]
}

code_is_regenerated_only_when_an_input_changes() {
  if regenerates; then fail "regenerated with nothing changed"; fi
  touch "$work/other protos/outside.proto"
  regenerates || fail "not regenerated after an import changed"
  touch "$prefix/bin/protoc-gen-darpc"
  regenerates || fail "not regenerated after the plugin changed"
}

hello_example_builds_alone_and_runs() {
  local ready
  cp -r "$hello" "$work"
  configure hello
  build hello
  mkfifo "$scratch/ready"
  "$work/hello build/hello-server" shm://127.0.0.1:0 >"$scratch/ready" &
  server=$!
  read -r ready <"$scratch/ready" || fail "hello-server did not start"
  [[ $("$work/hello build/hello-client" "${ready#listening on }" you) == 'Hello, you' ]] ||
    fail "hello-client got the wrong greeting"
}

users_can_unit_test_a_service() {
  cp -r "$hello/../cache" "$work"
  configure cache
  build cache --target cache-test
  "$work/cache build/cache-test" --gtest_brief=1
}

# refused ARGUMENTS MESSAGE
refused() {
  local log
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(misuse LANGUAGES CXX)' \
    'find_package(darpc REQUIRED)' "darpc_add_proto($1)" >"$work/misuse/CMakeLists.txt"
  if log=$(configure misuse 2>&1); then fail "darpc_add_proto($1) was accepted"; fi
  [[ $(tr -s ' \n' ' ' <<<"$log") == *"$2"* ]] || fail "darpc_add_proto($1) said: $log"
}

misuse_is_explained() {
  mkdir "$work/misuse"
  touch "$work/misuse/a.proto"
  refused 'a.proto' "give a target's name and then at least one .proto file"
  refused 'p missing.proto' 'missing.proto does not exist'
  refused 'p a.proto IMPORT_DIR x' 'IMPORT_DIR is not a .proto file'
  refused 'p a.proto IMPORT_DIRS' 'nothing follows IMPORT_DIRS'
  refused 'p a.proto IMPORT_DIRS nowhere' 'nowhere in IMPORT_DIRS is not a directory'
  refused 'p a.proto DEPENDS darpc::darpc' 'not a target that an earlier darpc_add_proto made'
  refused 'p a.proto a.proto' 'two files go by the name a.proto'
}

for test in package_works_after_it_is_moved reference_example_builds_and_runs \
  code_is_regenerated_only_when_an_input_changes hello_example_builds_alone_and_runs \
  users_can_unit_test_a_service misuse_is_explained; do
  echo "== $test"
  "$test"
done
