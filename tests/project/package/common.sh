# shellcheck shell=bash
# Sourced by the package tests, which take BUILD_DIR and use darpc from outside the checkout.
# CXX, CXXFLAGS and CMAKE_GENERATOR apply to the projects that they make.

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
root=$(realpath "$here/../../..")
# shellcheck source=tests/programs/common/harness.sh
source "$here/../../programs/common/harness.sh"
# shellcheck disable=SC2034  # For the tests, which point `bin` at what they install.
build_dir=$bin

# With the scratch directory's name kept out of the objects, ccache serves them to the next run.
launcher=$(command -v ccache || true)
export CMAKE_CXX_COMPILER_LAUNCHER=$launcher CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
export CXXFLAGS="${CXXFLAGS:-} -ffile-prefix-map=$scratch=."

# install_and_move BUILD_DIR PREFIX
install_and_move() {
  cmake --install "$1" --prefix "$scratch/installed" >install.log
  mv "$scratch/installed" "$2"
}

# reference_project DIRECTORY LINE...: the API's reference example, which gets darpc by those lines.
reference_project() {
  mkdir "$1"
  cp "$here/consumer/app.cc" "$root/examples/hello/greeter.proto" "$1"
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(app LANGUAGES CXX)' "${@:2}" \
    'darpc_add_proto(greeter_proto greeter.proto)' 'add_executable(app app.cc)' \
    'target_link_libraries(app PRIVATE greeter_proto)' >"$1/CMakeLists.txt"
}

# greets PROGRAM: of the reference example.
greets() { "$1" | diff - <(printf 'Hello, %s\n' one one one first second) || fail "$1 went wrong"; }

# works_by_find_package DIRECTORY PREFIX
works_by_find_package() {
  reference_project "$1" 'find_package(darpc 0.1 REQUIRED)'
  cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$2" >"$1.log"
  cmake --build "$1/build" --parallel 2
  greets "$1/build/app"
}

# build_by_pkg_config PACKAGE PROGRAM SOURCE...
# shellcheck disable=SC2046,SC2086  # One word for each flag.
build_by_pkg_config() {
  local source objects=()
  for source in "${@:3}"; do
    $launcher "${CXX:-c++}" -std=c++20 $CXXFLAGS $(pkg-config --cflags "$1") -c "$source" -o "$source.o"
    objects+=("$source.o")
  done
  "${CXX:-c++}" "${objects[@]}" -o "$2" $(pkg-config --libs "$1")
}

# works_by_pkg_config DIRECTORY PREFIX
works_by_pkg_config() (
  PKG_CONFIG_PATH=$(dirname "$(find "$2" -name darpc.pc)")
  export PKG_CONFIG_PATH
  reference_project "$1"
  cd "$1" || exit
  protoc --plugin="$(pkg-config --variable=plugin darpc)" --cpp_out=. --darpc_out=. greeter.proto
  build_by_pkg_config darpc app app.cc greeter.pb.cc
  LD_LIBRARY_PATH=$(pkg-config --variable=libdir darpc) greets ./app
  printf '%s\n' '#include <darpc/testing.h>' 'int main() { darpc::testing::TestContext context; }' >test.cc
  build_by_pkg_config darpc-testing test test.cc
)
