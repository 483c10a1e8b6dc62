# shellcheck shell=bash disable=SC2034 # ./dev reads the lists
# What each command needs from the distribution, by Debian's names, and how it gets installed.
# PACKAGE:PROGRAM is satisfied by PROGRAM on PATH, wherever it came from.

BUILD_PACKAGES=(gcc libc6-dev cmake:cmake ninja-build:ninja libiberty-dev zlib1g-dev libdw-dev liblzma-dev libzstd-dev)
LINT_PACKAGES=(git:git g++ libcmocka-dev clang-format clang-tidy shellcheck black flake8 mypy
    node-typescript:tsc eslint)
TEST_PACKAGES=(clang libclang-rt-dev binutils python3 python3-pytest nodejs:node pkg-config:pkg-config groff-base:groff)
TEST_PACKAGES+=(python3-pyte zsh:zsh make:make dpkg-dev file:file)
TEST_PACKAGES+=(llvm:llvm-symbolizer dwz debuginfod iproute2 g++ gcc-{arm-linux-gnueabihf,aarch64-linux-gnu} libc6-dev-{arm64,armhf}-cross)
# The readers of the exports.
TEST_PACKAGES+=(golang-go:go valgrind:callgrind_annotate)
# The clients of remote runs. Their servers are only unpacked, since installing one would start it.
TEST_PACKAGES+=(openssh-client:ssh adb:adb socat:socat)
LAB_PACKAGES=(qemu-system-arm qemu-user device-tree-compiler cpio e2fsprogs debian-archive-keyring xz-utils clang make
    libc6-dev-{arm64,armhf,armel}-cross)
BENCH_PACKAGES=(openssh-client:ssh iproute2 python3 g++ nodejs:node linux-perf:perf llvm:llvm-symbolizer googletest g++-arm-linux-gnueabihf)
SPEEDSCOPE=speedscope@1.25.0
DOWNLOADS=${WISPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/wisprof-dev}

# Ubuntu has a perf for each kernel, and 22.04 has the sanitizers' libraries inside clang.
# shellcheck source=/dev/null
RELEASE=$(source /etc/os-release && echo "$ID ${ID_LIKE:-} ${VERSION_ID:-}") || RELEASE=unknown
[[ $RELEASE != *ubuntu* ]] || BENCH_PACKAGES=("${BENCH_PACKAGES[@]/#linux-perf:perf/linux-tools-$(uname -r)}")
# Ubuntu's Chromium is a snap, which cannot read the tests' folders.
[[ $RELEASE == *ubuntu* ]] || TEST_PACKAGES+=(chromium:chromium npm:npm linux-perf:perf)
[[ $RELEASE == *ubuntu* ]] || BENCH_PACKAGES+=(chromium:chromium npm:npm)
[[ $RELEASE != ubuntu*22.04 ]] || TEST_PACKAGES=("${TEST_PACKAGES[@]/#libclang-rt-dev/clang}")

is_installed() {
    [[ $1 == *:* ]] && command -v "${1#*:}" >/dev/null && return
    [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "${1%:*}" 2>/dev/null) =~ (^| )installed ]]
}

# need_packages PACKAGE...: installs the missing ones. Without apt it can only name them.
need_packages() {
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("${package%:*}")
    done
    ((${#missing[@]})) || return 0
    if command -v apt-get >/dev/null; then
        install_packages "${missing[@]}"
    else
        echo "dev: this needs your distribution's equivalents of Debian's: ${missing[*]}" >&2
    fi
}

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "dev: packages are missing, and there is no sudo. As root, run: apt-get install $*" >&2
            return 1
        fi
        apt=(sudo "${apt[@]}")
    fi
    echo "dev: installing $*" >&2
    # One unreachable third-party source fails the update, though the lists that matter have arrived.
    "${apt[@]}" update >&2 || echo "dev: going on with the package lists that there are" >&2
    "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
}

# No distribution has speedscope. Without it, its tests are skipped. tests/support/speedscope.py looks here.
need_speedscope() {
    local folder=$DOWNLOADS/$SPEEDSCOPE
    [[ ! -e $folder/node_modules/speedscope/dist/release/index.html ]] && command -v npm >/dev/null || return 0
    echo "dev: fetching $SPEEDSCOPE" >&2
    npm install --ignore-scripts --no-audit --no-fund --fetch-retries 1 --prefix "$folder" "$SPEEDSCOPE" >/dev/null ||
        echo "dev: going on without speedscope" >&2
}

# Debian has no samply. Without it, one row of the benchmarks is left out.
need_samply() {
    local folder=$DOWNLOADS/samply
    PATH=$PATH:$folder/bin
    ! command -v samply >/dev/null && command -v micromamba >/dev/null || return 0
    echo "dev: fetching samply" >&2
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge samply >&2 ||
        echo "dev: going on without samply" >&2
}
