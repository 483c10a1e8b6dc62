# ARMv5TE with soft float. It also serves ARMv6.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(GNU_TRIPLET arm-linux-gnueabi)
set(MUSL_TRIPLET arm-linux-musleabi)
set(CPU_FLAGS -march=armv5te -mfloat-abi=soft)
# The first Thumb is a quarter smaller than ARM code, and slower.
set(WISPROF_COLD_FLAGS -mthumb)
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
