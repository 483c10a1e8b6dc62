# What the lean toolchains share: a GNU cross compiler, pointed at musl instead of its own C library.
# The including file sets GNU_TRIPLET, MUSL_TRIPLET and CPU_FLAGS. Pass -DCMAKE_SYSROOT=FOLDER, a folder with Debian's
# musl-dev and linux-libc-dev for the target unpacked in it (scripts/unpack-debian makes one).

if(NOT CMAKE_SYSROOT)
    message(FATAL_ERROR "Pass -DCMAKE_SYSROOT=FOLDER with musl-dev and linux-libc-dev unpacked, or run ./dev cross")
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${GNU_TRIPLET}-gcc)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)

# -nostdinc keeps glibc's headers out; -iwithprefix brings back the compiler's own, such as stdatomic.h.
string(JOIN " " CMAKE_C_FLAGS_INIT
    ${CPU_FLAGS}
    -nostdinc -isystem =/usr/include/${MUSL_TRIPLET} -iwithprefix include
    -idirafter =/usr/include/${GNU_TRIPLET} -idirafter =/usr/include
    -fno-pie -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables)

# These passes grow the code even under -Os.
string(JOIN " " CMAKE_C_FLAGS_MINSIZEREL_INIT
    -fmerge-all-constants -fno-ipa-sra -fno-partial-inlining -fno-move-loop-invariants -fno-tree-loop-ivcanon
    -fno-tree-dominator-opts -fno-schedule-insns -fno-thread-jumps --param=early-inlining-insns=2)

# Segments aligned to 64 KiB load with every page size. RELRO and separate code pages would each pad the file by that
# much, and musl does not apply RELRO to a static program anyway.
string(JOIN " " CMAKE_EXE_LINKER_FLAGS_INIT
    -static -no-pie -s -flto-partition=one
    "-B\"${CMAKE_SYSROOT}/usr/lib/${MUSL_TRIPLET}\"" -L=/usr/lib/${MUSL_TRIPLET}
    -Wl,--gc-sections,-z,max-page-size=65536,-z,norelro,-z,noseparate-code)
