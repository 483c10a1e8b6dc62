# ARMv7-A with VFPv3-D16, in Thumb-2.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(GNU_TRIPLET arm-linux-gnueabihf)
set(MUSL_TRIPLET arm-linux-musleabihf)
set(CPU_FLAGS -march=armv7-a+fp -mthumb)
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
