# Compiler flags that every target shares.

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
add_compile_options(
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wcast-qual
    -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)

if(WISPROF_LTO)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

if(WISPROF_WERROR)
    add_compile_options(-Werror)
endif()

if(WISPROF_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

if(WISPROF_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
