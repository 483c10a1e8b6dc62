# The optional parts. Each sits behind one header, with one source file that uses a library and one that does without.
# Sets WISPROF_LIBRARIES and WISPROF_UNUSED_SOURCES.

# wisprof_part(STEM NAME LIBRARY HEADER PURPOSE) builds src/STEM_NAME.c if WISPROF_WITH_NAME is on, else src/STEM_absent.c.
# LIBRARY is empty for one that is loaded on demand. Other files that end in _NAME.c go with the first.
function(wisprof_part stem name library header purpose)
    string(TOUPPER "WISPROF_WITH_${name}" switch)
    option(${switch} "Use ${name} for ${purpose}" ON)
    if(WISPROF_LEAN OR NOT ${switch})
        file(GLOB unused CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/*_${name}.c)
    else()
        if(library)
            find_library(${name}_LIBRARY ${library})
        endif()
        find_path(${name}_INCLUDE_DIR ${header})
        if((library AND NOT ${name}_LIBRARY) OR NOT ${name}_INCLUDE_DIR)
            message(FATAL_ERROR "${name} is needed for ${purpose}: install it, or pass -D${switch}=OFF")
        endif()
        include_directories(SYSTEM ${${name}_INCLUDE_DIR})
        set(WISPROF_LIBRARIES ${WISPROF_LIBRARIES} ${${name}_LIBRARY} ${CMAKE_DL_LIBS} PARENT_SCOPE)
        set(unused ${PROJECT_SOURCE_DIR}/src/${stem}_absent.c)
    endif()
    set(WISPROF_UNUSED_SOURCES ${WISPROF_UNUSED_SOURCES} ${unused} PARENT_SCOPE)
endfunction()

wisprof_part(profile/demangle libiberty iberty libiberty/demangle.h "C++ and Rust names")
wisprof_part(profile/lines libdw "" elfutils/libdw.h "source lines and inlined calls")
wisprof_part(image/mini_debug liblzma "" lzma.h "MiniDebugInfo")
wisprof_part(image/unzstd libzstd "" zstd.h "ELF sections compressed with Zstandard")
wisprof_part(image/download debuginfod "" dlfcn.h "debug files from a server")
wisprof_part(image/inflate zlib z zlib.h "compressed ELF sections")
wisprof_part(view/gzip zlib z zlib.h "compressed pprof files")

# wisprof_full_only(STEM) builds src/STEM.c, or in a lean build src/STEM_absent.c.
macro(wisprof_full_only stem)
    if(WISPROF_LEAN)
        list(APPEND WISPROF_UNUSED_SOURCES ${PROJECT_SOURCE_DIR}/src/${stem}.c)
    else()
        list(APPEND WISPROF_UNUSED_SOURCES ${PROJECT_SOURCE_DIR}/src/${stem}_absent.c)
    endif()
endmacro()

# OProfile's commands for the workstation share one stand-in.
if(WISPROF_LEAN)
    set(unused annotate_command annotate_source annotate_assembly gprof_command archive_command archive_files
        stored_import_command)
else()
    set(unused report_tools_absent)
endif()
list(TRANSFORM unused REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/oprofile/\\0.c")
list(APPEND WISPROF_UNUSED_SOURCES ${unused})

if(WISPROF_LEAN)
    file(GLOB unused CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/import/*.c)
    list(APPEND WISPROF_UNUSED_SOURCES ${unused})
endif()

wisprof_full_only(pipeline/foreign)
wisprof_full_only(pipeline/foreign_copy)
wisprof_full_only(source/stored_import)
wisprof_full_only(cli/diff)
wisprof_full_only(cli/merge)
wisprof_full_only(cli/view)
wisprof_full_only(profile/local_time)
wisprof_full_only(view/exports)
wisprof_full_only(view/html)
wisprof_full_only(view/svg)

# A lean build is only ever the far end of a remote run.
wisprof_full_only(cli/remote_run)
if(WISPROF_LEAN)
    set(unused cli/remote_names cli/top_remote remote/deploy remote/deploy_adb remote/deploy_ssh remote/lean_build
        remote/link remote/pull remote/remote)
    list(TRANSFORM unused REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0.c")
    list(APPEND WISPROF_UNUSED_SOURCES ${unused})
endif()
