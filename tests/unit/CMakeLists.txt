# Each NAME_test.c is one cmocka program. The other C files here build test inputs, and all programs share them.

find_library(cmocka_LIBRARY NAMES cmocka cmocka-static REQUIRED)
find_path(cmocka_INCLUDE_DIR cmocka.h REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.c)
file(GLOB support_sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM support_sources ${test_sources})

add_library(test_support STATIC ${support_sources})
target_include_directories(test_support SYSTEM PUBLIC ${cmocka_INCLUDE_DIR})
target_compile_definitions(test_support PUBLIC TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_link_libraries(test_support PUBLIC wisprof_core ${cmocka_LIBRARY})

foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/unit)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
