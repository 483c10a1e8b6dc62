# shellcheck shell=bash
# Native and cross builds.

CROSS_TARGETS=(armv5 armv7 arm64 x86_64)
# Built only to be tested, with static glibc: three architectures that have no unwinder, and 32-bit ARM for the unit tests.
# shellcheck disable=SC2034 # ./dev reads it
FOREIGN_TARGETS=(i386 riscv64 mips armel)
declare -A FOREIGN_TRIPLET=([i386]=i686-linux-gnu [riscv64]=riscv64-linux-gnu [mips]=mips-linux-gnu [armel]=arm-linux-gnueabi)
declare -A DEBIAN_ARCHITECTURE=([armv5]=armel [armv7]=armhf [arm64]=arm64 [x86_64]=amd64)
declare -A CROSS_COMPILER=(
    [armv5]=gcc-arm-linux-gnueabi:arm-linux-gnueabi-gcc
    [armv7]=gcc-arm-linux-gnueabihf:arm-linux-gnueabihf-gcc
    [arm64]=gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc
    [x86_64]=gcc-x86-64-linux-gnu:x86_64-linux-gnu-gcc
)

# configure_in FOLDER [CMAKE-OPTION...]. A folder that exists keeps the generator that it was made with.
configure_in() {
    local folder=$1 generator=()
    shift
    if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then
        generator=(-G Ninja)
    fi
    cmake -S . -B "$folder" --log-level=WARNING "${generator[@]}" "$@" >/dev/null
}

# build_in FOLDER [CMAKE-OPTION...]
build_in() {
    configure_in "$@"
    cmake --build "$1" --parallel "$(nproc)"
}

need_cross_compilers() {
    local target compilers=()
    for target in "$@"; do
        if [[ ! ${CROSS_COMPILER[$target]:-} ]]; then
            echo "dev: there is no target '$target'; choose from: ${CROSS_TARGETS[*]}" >&2
            exit 2
        fi
        compilers+=("${CROSS_COMPILER[$target]}")
    done
    need_packages cmake:cmake ninja-build:ninja debian-archive-keyring "${compilers[@]}"
}

# build_cross [TARGET...] [-DOPTION...]
build_cross() {
    local argument target sysroot targets=() options=()
    for argument in "$@"; do
        if [[ $argument == -D* ]]; then options+=("$argument"); else targets+=("$argument"); fi
    done
    ((${#targets[@]})) || targets=("${CROSS_TARGETS[@]}")
    need_cross_compilers "${targets[@]}"
    for target in "${targets[@]}"; do
        sysroot=$(scripts/unpack-debian "${DEBIAN_ARCHITECTURE[$target]}" musl-dev linux-libc-dev)
        build_in "build/cross/$target" -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/toolchains/$target.cmake" \
            -DCMAKE_SYSROOT="$sysroot" -DCMAKE_BUILD_TYPE=MinSizeRel -DWISPROF_LEAN=ON -DWISPROF_LIBRARY=OFF \
            -DWISPROF_LTO=ON "${options[@]}"
        install -D "build/cross/$target/bin/wisprof" "build/target/$target/wisprof"
        echo "build/target/$target/wisprof: $(($(stat --format %s "build/target/$target/wisprof") / 1024)) KiB"
    done
}

# build_library TARGET: libwisprof for a board's glibc programs, installed in build/library/TARGET.
build_library() {
    need_cross_compilers "$1"
    need_packages "libc6-dev-${DEBIAN_ARCHITECTURE[$1]}-cross"
    configure_in "build/cross/library-$1" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="${CROSS_COMPILER[$1]#*:}" \
        -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_INSTALL_LIBDIR=lib -DWISPROF_LEAN=ON "${@:2}"
    cmake --build "build/cross/library-$1" --parallel "$(nproc)" --target wisprof_static wisprof_shared
    cmake --install "build/cross/library-$1" --component library --prefix "$PWD/build/library/$1"
}

need_foreign_compilers() {
    local target packages=()
    for target in "$@"; do
        packages+=("gcc-${FOREIGN_TRIPLET[$target]}:${FOREIGN_TRIPLET[$target]}-gcc" "libc6-dev-$target-cross")
    done
    need_packages "${packages[@]}"
}

# build_foreign TARGET: build/foreign/TARGET, with its unit tests. Debian has no cmocka for some of the targets.
build_foreign() {
    local folder=$PWD/build/foreign/$1 compiler=${FOREIGN_TRIPLET[$1]}-gcc cmocka
    cmocka=$(scripts/unpack-debian source cmocka)/cmocka
    if [[ ! -e $folder/cmocka.o ]]; then
        mkdir -p "$folder"
        "$compiler" -c -w -O1 -I "$cmocka/include" -DHAVE_{INTTYPES_H,MALLOC_H,SIGNAL_H,STRINGS_H,SIGLONGJMP,STRSIGNAL} \
            -DHAVE_STRUCT_TIMESPEC -o "$folder/cmocka.o" "$cmocka/src/cmocka.c"
    fi
    build_in "$folder" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="$compiler" -DCMAKE_EXE_LINKER_FLAGS=-static \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 -DWISPROF_LEAN=ON -DWISPROF_WERROR=ON -DBUILD_TESTING=ON \
        -DWISPROF_LIBRARY=OFF -Dcmocka_LIBRARY="$folder/cmocka.o" -Dcmocka_INCLUDE_DIR="$cmocka/include"
}
