cmake_minimum_required(VERSION 3.16)
project(wisprof VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)

option(WISPROF_LEAN "Build for the target: needs nothing but the C library" OFF)
option(WISPROF_LTO "Optimise at link time, for a smaller and faster program" OFF)
option(WISPROF_WERROR "Treat compiler warnings as errors" OFF)
option(WISPROF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WISPROF_FUZZ "Instrument all code for libFuzzer, which needs clang" OFF)
option(WISPROF_LIBRARY "Build libwisprof, static and shared" ON)
option(BUILD_TESTING "Build the unit tests, which need cmocka" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Flags.cmake)
include(cmake/Parts.cmake)
include(cmake/EventTables.cmake)
include(cmake/Page.cmake)

find_package(Threads REQUIRED)

# An optional part's two files end in _absent.c and _LIBRARY.c; cmake/Parts.cmake chooses between them.
file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.c)
set(program_sources ${PROJECT_SOURCE_DIR}/src/cli/main.c ${PROJECT_SOURCE_DIR}/src/cli/memory_watch.c)
list(REMOVE_ITEM core_sources ${program_sources} ${WISPROF_UNUSED_SOURCES})

# A toolchain may name flags that trade speed for size, for all code that does not run for each sample.
set(cold_sources ${core_sources})
list(FILTER cold_sources EXCLUDE REGEX "/src/((base|recorder|recording|unwind|counters)/[^/]*|source/perf_[^/]*)$")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS "${WISPROF_COLD_FLAGS}")

add_library(wisprof_core STATIC ${core_sources} ${WISPROF_EVENT_DATA} ${WISPROF_PAGE_DATA})
target_include_directories(wisprof_core PUBLIC src include)
target_compile_definitions(wisprof_core PUBLIC WISPROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(wisprof_core PUBLIC Threads::Threads m ${WISPROF_LIBRARIES})

add_executable(wisprof ${program_sources})
target_link_options(wisprof PRIVATE
    "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=opendir,--wrap=dlopen")
target_link_libraries(wisprof PRIVATE wisprof_core)
install(TARGETS wisprof)

include(cmake/Library.cmake)
include(cmake/OProfile.cmake)
include(cmake/Package.cmake)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests/unit)
    if(NOT WISPROF_LEAN)
        add_subdirectory(tests/fuzz)
    endif()
endif()

# For bench/oracle.py.
add_executable(print_rules EXCLUDE_FROM_ALL bench/print_rules.c)
target_link_libraries(print_rules PRIVATE wisprof_core)

# For bench/benchmarks/lines.py.
add_executable(print_lines EXCLUDE_FROM_ALL bench/print_lines.c)
target_link_libraries(print_lines PRIVATE wisprof_core)
