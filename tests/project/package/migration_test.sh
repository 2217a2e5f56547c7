#!/usr/bin/env bash
# Adds an installed darpc to a build that uses gRPC's C++ library, and moves one program at a time.
#
#   migration_test.sh BUILD_DIR
set -euo pipefail
# shellcheck source=tests/project/package/common.sh
source "$(dirname "$0")/common.sh"
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

# serve PROGRAM: sets `address`.
serve() {
  start_server "$1" 127.0.0.1:0
  address=127.0.0.1:${address#port }
}

# greeted CLIENT ADDRESS
greeted() {
  run 0 "$1" "$2" Ada
  has "$out" 'Hello, Ada'
  run 1 "$1" "$2" ''
  has "$err" 'give a name'
}

stubs_build_over_existing_messages() {
  install_and_move "$build_dir" "$scratch/prefix"
  cp -r "$root/examples/migration" .
  cmake -S migration -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" >configure.log
  cmake --build build --parallel 2
  [[ $(find build -name 'greeter.pb.cc' | wc -l) -eq 1 ]] || fail "the messages were generated twice"
  ln -s "$scratch/prefix/bin/darpc" build/darpc
  bin=$scratch/build
}

server_moves_first() {
  serve darpc-server
  greeted grpc-client "$address"
  greeted darpc-client "$address"
}

client_moves_first() {
  serve grpc-server
  greeted grpc-client "$address"
  greeted darpc-client "grpc://$address"
}

command_works_on_a_grpc_server() {
  run 0 darpc list "grpc://$address"
  has "$out" hello.Greeter
  run 0 darpc describe "grpc://$address" hello.Greeter
  has "$out" 'string name = 1;'
  run 0 darpc call "grpc://$address" hello.Greeter/Greet '{"name": "Ada"}'
  has "$out" 'Hello, Ada'
  run 0 darpc load "grpc://$address" hello.Greeter/Greet '{"name": "Ada"}' --calls 500 --depth 8 --json
  has "$out" '"OK":500'
  run 0 darpc health "grpc://$address"
  run 1 darpc health "grpc://$address" hello.Greeted
  has "$err" hello.Greeter
}

# unbuildable ARGUMENTS MESSAGE
unbuildable() {
  local log
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(imports LANGUAGES CXX)' \
    'find_package(darpc REQUIRED)' 'add_library(nothing INTERFACE)' "darpc_add_proto(p $1)" \
    'add_library(user user.cc)' 'target_link_libraries(user p)' >imports/CMakeLists.txt
  rm -rf imports/build
  cmake -S imports -B imports/build -DCMAKE_PREFIX_PATH="$scratch/prefix" >configure.log
  if log=$(cmake --build imports/build 2>&1); then fail "darpc_add_proto(p $1) was built"; fi
  has "$log" "$2"
}

missing_messages_are_named() {
  mkdir -p imports/units
  echo 'syntax = "proto3"; message Length {}' >imports/units/length.proto
  echo 'syntax = "proto3"; import "units/length.proto"; message Box { Length side = 1; }' >imports/box.proto
  echo '#include "box.darpc.h"' >imports/user.cc
  unbuildable box.proto 'box.proto imports units/length.proto, which is not listed'
  unbuildable 'box.proto MESSAGES nothing' 'the target in MESSAGES gives no box.pb.h'
}

run_tests stubs_build_over_existing_messages server_moves_first client_moves_first \
  command_works_on_a_grpc_server missing_messages_are_named
