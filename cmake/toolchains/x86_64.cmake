# Any x86-64.
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(GNU_TRIPLET x86_64-linux-gnu)
set(MUSL_TRIPLET x86_64-linux-musl)
set(CPU_FLAGS -march=x86-64)
include(${CMAKE_CURRENT_LIST_DIR}/static-musl.cmake)
