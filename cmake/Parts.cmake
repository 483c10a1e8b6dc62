# The optional parts. Each sits behind one header, with one source file that uses a library and one that does without.
# Sets WISPROF_LIBRARIES and WISPROF_UNUSED_SOURCES.

# wisprof_part(STEM NAME LIBRARY HEADER PURPOSE) builds src/STEM_NAME.c if WISPROF_WITH_NAME is on, else src/STEM_absent.c.
function(wisprof_part stem name library header purpose)
    string(TOUPPER "WISPROF_WITH_${name}" switch)
    option(${switch} "Use ${name} for ${purpose}" ON)
    if(WISPROF_LEAN OR NOT ${switch})
        set(unused ${stem}_${name}.c)
    else()
        find_library(${name}_LIBRARY ${library})
        find_path(${name}_INCLUDE_DIR ${header})
        if(NOT ${name}_LIBRARY OR NOT ${name}_INCLUDE_DIR)
            message(FATAL_ERROR "${name} is needed for ${purpose}: install it, or pass -D${switch}=OFF")
        endif()
        include_directories(SYSTEM ${${name}_INCLUDE_DIR})
        set(WISPROF_LIBRARIES ${WISPROF_LIBRARIES} ${${name}_LIBRARY} PARENT_SCOPE)
        set(unused ${stem}_absent.c)
    endif()
    set(WISPROF_UNUSED_SOURCES ${WISPROF_UNUSED_SOURCES} ${PROJECT_SOURCE_DIR}/src/${unused} PARENT_SCOPE)
endfunction()

wisprof_part(profile/demangle libiberty iberty libiberty/demangle.h "C++ and Rust names")
wisprof_part(image/inflate zlib z zlib.h "compressed ELF sections")

# wisprof_full_only(STEM) builds src/STEM.c, or in a lean build src/STEM_absent.c.
macro(wisprof_full_only stem)
    if(WISPROF_LEAN)
        list(APPEND WISPROF_UNUSED_SOURCES ${PROJECT_SOURCE_DIR}/src/${stem}.c)
    else()
        list(APPEND WISPROF_UNUSED_SOURCES ${PROJECT_SOURCE_DIR}/src/${stem}_absent.c)
    endif()
endmacro()

wisprof_full_only(cli/diff)
wisprof_full_only(cli/view)
wisprof_full_only(view/html)
wisprof_full_only(view/svg)
