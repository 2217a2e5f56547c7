# shellcheck shell=bash
# Sourced by the project's scripts: moves to the project's root, and installs and builds on demand.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
PATH=$PATH:/usr/sbin:/sbin

say() { echo "${0##*/}: $*" >&2; }

# A root fresh from debootstrap has no /etc/hosts.
resolver_of_localhost() { getent hosts localhost >/dev/null || echo libnss-myhostname; }

# The Debian 12 packages for one purpose.
packages_for() {
  case $1 in
    build) echo g++ make ninja-build cmake pkg-config ccache libabsl-dev libprotobuf-dev libprotoc-dev \
      protobuf-compiler libibverbs-dev librdmacm-dev ibverbs-providers libssl-dev libnghttp2-dev \
      zlib1g-dev libcli11-dev libspdlog-dev librocksdb-dev libpq-dev libxxhash-dev \
      nlohmann-json3-dev prometheus-cpp-dev ;;
    tests) echo libgtest-dev libgmock-dev librapidcheck-dev grpc-proto iproute2 curl prometheus \
      dpkg-dev file git strace acl openssl etcd-server python3-grpcio python3-protobuf \
      libgrpc++-dev protobuf-compiler-grpc postgresql "$(resolver_of_localhost)" ;;
    guest) echo qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 ;;
    sanitizers) echo clang-19 libclang-rt-19-dev lld-19 llvm-19 ;;
    lint) echo clang-format-19 clang-tidy-22 clang-tools-22 libclang-rt-22-dev shellcheck git python3 mypy black flake8 ;;
    peers) echo perftest ucx-utils libgrpc++-dev protobuf-compiler-grpc redis-server redis-tools \
      libbenchmark-dev nghttp2-client openssl valgrind postgresql python3 python3-matplotlib ;;
  esac
}

as_root() {
  if [[ $EUID -eq 0 ]]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    say "there is no sudo here; as root, run: $*"
    return 1
  fi
}

# apt_install PACKAGE...
# Debian starts etcd, PostgreSQL, Prometheus and Redis as services, now and at each boot. The tests and
# benchmarks start their own, so each service is masked while it is installed, and then left switched off.
apt_install() {
  local status=0 service masked=()
  for service in etcd postgresql prometheus redis-server; do
    if [[ " $* " =~ \ $service(-server)?\  ]] && command -v systemctl >/dev/null; then
      say "keeping $service.service from starting; its package will complain that it is masked"
      as_root systemctl --quiet mask "$service.service" && masked+=("$service.service")
    fi
  done
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "$@" >&2 || status=$?
  for service in "${masked[@]}"; do
    as_root systemctl --quiet unmask "$service"
    [[ $status -ne 0 ]] || as_root systemctl --quiet disable "$service" >&2
  done
  return "$status"
}

# install_packages PURPOSE...
install_packages() {
  local purpose package wanted=() missing=()
  for purpose; do read -ra wanted <<<"${wanted[*]} $(packages_for "$purpose")"; done
  if ! grep -qsx 'ID=debian' /etc/os-release || ! grep -qx 'VERSION_ID="12"' /etc/os-release; then
    say "this is not Debian 12, so nothing is installed for you. The build goes on, and needs" \
      "your system's equivalents of: ${wanted[*]}"
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  if [[ ${#missing[@]} -gt 0 ]]; then
    say "installing ${missing[*]}"
    as_root apt-get -qq update >&2
    apt_install "${missing[@]}"
  elif [[ " $* " == *' guest '* && -z $(apt-cache pkgnames linux-image-6.12-amd64) ]]; then
    say "updating the package lists, to find the guest's kernel"
    as_root apt-get -qq update >&2
  fi
}

# Puts conda-forge's grpcurl on the PATH, since Debian has none. Its test is skipped without it.
install_grpcurl() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/darpc/grpcurl
  PATH=$PATH:$prefix/bin
  command -v grpcurl >/dev/null && return
  command -v micromamba >/dev/null || { say "without micromamba there is no grpcurl" && return; }
  micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge grpcurl >&2
}

# configure DIRECTORY [CMAKE_ARG...]
# A directory that exists keeps the generator that it has.
configure() {
  local generator='Unix Makefiles'
  if command -v ninja >/dev/null; then generator=Ninja; fi
  CMAKE_GENERATOR=$generator cmake -S . -B "$1" --log-level=WARNING "${@:2}" >&2
}

# build DIRECTORY [TARGET...]
build() { cmake --build "$1" --parallel "$(nproc)" --target "${2:-all}" "${@:3}" >&2; }

# Builds everything in build/. The lock lets tools/test and tools/lint run side by side.
build_optimised() {
  mkdir -p build
  {
    flock 9
    configure build -DDARPC_BUILD_TESTS=ON -DDARPC_WERROR=ON
    build build
  } 9>build/lock
}
