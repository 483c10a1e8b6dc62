# ARMv8-A. libgcc's out-of-line atomics call into glibc, so they are inlined.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(GNU_TRIPLET aarch64-linux-gnu)
set(MUSL_TRIPLET aarch64-linux-musl)
set(CPU_FLAGS -march=armv8-a -mcmodel=tiny -mno-outline-atomics -fomit-frame-pointer)
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
# This target is the closest to the limit of size, and these save on it.
string(APPEND CMAKE_C_FLAGS_MINSIZEREL_INIT " -fno-guess-branch-probability -fno-shrink-wrap -fno-tree-sra")
# The whole program is within the reach of ADR, so that erratum can be avoided with no stubs, which pad it by pages.
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -Wl,--fix-cortex-a53-843419=adr")
