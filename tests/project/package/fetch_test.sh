#!/usr/bin/env bash
# Takes darpc in by FetchContent. The same build, which is a shared one, is then installed.
#
#   fetch_test.sh BUILD_DIR
set -euo pipefail
# shellcheck source=tests/project/package/common.sh
source "$(dirname "$0")/common.sh"

publish_the_working_tree() {
  mkdir origin
  # Naming the entries keeps tar from failing when another build directory appears meanwhile.
  (cd "$root" && tar --exclude='./build*' --exclude="./${build_dir#"$root"/}" -c ./*) |
    tar -C origin -x
  git -C origin init --quiet --initial-branch=main
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
    commit --quiet --message=test
}

only_the_library_and_the_plugin_are_built() {
  local built
  publish_the_working_tree
  reference_project fetched 'include(FetchContent)' \
    "FetchContent_Declare(darpc GIT_REPOSITORY file://$scratch/origin GIT_TAG main)" \
    'FetchContent_MakeAvailable(darpc)'
  cmake -S fetched -B build -DBUILD_SHARED_LIBS=ON >fetched.log
  cmake --build build --parallel 2
  greets build/app
  built=$(find build/_deps/darpc-build -type f \( -executable -o -name '*.a' \) -printf '%f\n' |
    sort | xargs)
  [[ $built =~ ^libdarpc\.so[.0-9]*\ protoc-gen-darpc$ ]] || fail "it built: $built"
  if grep -iE 'rocksdb|gtest|grpc|rapidcheck|cli11|spdlog' build/CMakeCache.txt; then
    fail "it looked for more than the library needs"
  fi
  cmake --install build --prefix "$scratch/nothing" >install.log
  [[ ! -e nothing ]] || fail "it installs itself unasked"
}

shared_library_works_after_it_is_moved() {
  cmake -B build -S fetched -DDARPC_INSTALL=ON >fetched.log
  cmake --build build --parallel 2
  install_and_move build "$scratch/prefix"
  rm -r build
  works_by_find_package found "$scratch/prefix"
  has "$(ldd found/build/app)" "$scratch/prefix/lib"
  works_by_pkg_config configured "$scratch/prefix"
}

run_tests only_the_library_and_the_plugin_are_built shared_library_works_after_it_is_moved
