#!/usr/bin/env bash
# Uses the installed darpc::prometheus from a project outside the checkout.
#
#   installed_test.sh BUILD_DIR
#
# CXX and CXXFLAGS apply to that project.
set -euo pipefail
consumer=$(realpath "$(dirname "$0")/consumer")
# shellcheck source=tests/project/package/common.sh
source "$(dirname "$0")/../../project/package/common.sh"

configure() { cmake -S consumer -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" "$@"; }

cp -r "$consumer" .
cmake --install "$build_dir" --prefix prefix >install.log
configure
cmake --build build
out=$(build/app)
has "$out" http://127.0.0.1:
has "$out" 'darpc_core_connections{core="0"} 0'

if out=$(configure -DCMAKE_DISABLE_FIND_PACKAGE_prometheus-cpp=ON 2>&1); then
  fail 'the component was found without prometheus-cpp'
fi
has "$out" 'darpc::prometheus needs prometheus-cpp'
