# The fuzz targets: as `replay`, which any compiler builds, and with WISPROF_FUZZ as `fuzzer`.

add_library(fuzz_targets STATIC targets.c recordings.c images.c texts.c)
target_include_directories(fuzz_targets PUBLIC ../unit)
target_link_libraries(fuzz_targets PUBLIC test_support)

add_executable(replay replay.c)
target_link_libraries(replay PRIVATE fuzz_targets)

add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer.c)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

set_target_properties(replay fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fuzz)
