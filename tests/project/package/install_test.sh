#!/usr/bin/env bash
# Installs a build of darpc, and uses it from projects outside the checkout as a user would.
#
#   install_test.sh BUILD_DIR
set -euo pipefail
# shellcheck source=tests/project/package/common.sh
source "$(dirname "$0")/common.sh"

hello=$root/examples/hello
work="$scratch/with space"
prefix=$work/prefix

configure() { cmake -S "$work/$1" -B "$work/$1 build" -DCMAKE_PREFIX_PATH="$prefix"; }
build() { cmake --build "$work/$1 build" --parallel 2 "${@:2}"; }

package_works_after_it_is_moved() {
  install_and_move "$build_dir" "$scratch/moved"
  works_by_pkg_config configured "$scratch/moved"
  mkdir "$work"
  mv "$scratch/moved" "$prefix"
  if grep -rIlF -e "$root/" -e "$scratch/" "$prefix"; then fail "these name the checkout or the prefix"; fi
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
  greets "$work/consumer build/app"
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
  local bin="$work/hello build"
  cp -r "$hello" "$work"
  configure hello
  build hello
  start_server hello-server shm://127.0.0.1:0
  run 0 hello-client "$address" you
  has "$out" 'Hello, you'
}

users_can_unit_test_a_service() {
  cp -r "$hello/../cache" "$work"
  configure cache
  build cache --target cache-test
  "$work/cache build/cache-test" --gtest_brief=1
}

# The project and its function are those of the manual.
store_example_builds_alone_and_runs() {
  local namenode servers
  block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`/d;p}" "$root/docs/store.md"; }
  mkdir "$work/store"
  block cmake >"$work/store/CMakeLists.txt"
  block cpp >"$work/store/greeting.cc"
  echo 'int main(int, char** argv) { return StoreAndPrint(argv[1]).ok() ? 0 : 1; }' \
    >>"$work/store/greeting.cc"
  configure store
  build store
  [[ -f $prefix/include/darpc/namenode/namenode.proto ]] || fail "the store's .proto files are missing"

  local bin=$prefix/bin
  start_server namenode-rpc --listen shm://127.0.0.1:0 --in-memory
  namenode=$address servers=$server
  start_server datanode-rpc --listen shm://127.0.0.1:0 --in-memory --capacity 1MiB --namenode "$namenode"
  [[ $("$work/store build/greeting" "$namenode") == hello ]] || fail "the example did not print hello"
  kill "$servers" "$server"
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

run_tests package_works_after_it_is_moved reference_example_builds_and_runs \
  code_is_regenerated_only_when_an_input_changes hello_example_builds_alone_and_runs \
  users_can_unit_test_a_service store_example_builds_alone_and_runs misuse_is_explained
