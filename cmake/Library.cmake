# libwisprof, static and shared, with its header, manual page, pkg-config file and CMake package.

if(NOT WISPROF_LIBRARY)
    return()
endif()

include(CMakePackageConfigHelpers)

set(WISPROF_ABI 0) # it changes only if a program built against an earlier release would break
set(templates ${PROJECT_SOURCE_DIR}/cmake/library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wisprof)

file(GLOB library_sources CONFIGURE_DEPENDS src/base/*.c src/pmu/*.c src/counters/*.c)
list(FILTER library_sources EXCLUDE REGEX "/thread_timer.c$") # it would need librt with an older glibc
add_library(wisprof_objects OBJECT ${library_sources} ${WISPROF_EVENT_DATA})
target_include_directories(wisprof_objects PRIVATE src include)
target_compile_options(wisprof_objects PRIVATE -ffunction-sections -fdata-sections -fno-semantic-interposition)
# An archive of link-time code would serve only the compiler that made it.
set_target_properties(wisprof_objects PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)

add_library(wisprof_static STATIC $<TARGET_OBJECTS:wisprof_objects>)
target_link_libraries(wisprof_static INTERFACE Threads::Threads)

add_library(wisprof_shared SHARED $<TARGET_OBJECTS:wisprof_objects>)
target_link_libraries(wisprof_shared PRIVATE Threads::Threads)
# Binding at the load keeps the loader's work out of the first region.
target_link_options(wisprof_shared PRIVATE LINKER:--version-script=${templates}/wisprof.map,--gc-sections,-z,now)
set_target_properties(wisprof_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${WISPROF_ABI} LINK_DEPENDS ${templates}/wisprof.map)

set_target_properties(wisprof_shared PROPERTIES EXPORT_NAME wisprof)
set_target_properties(wisprof_static PROPERTIES EXPORT_NAME static)
set_target_properties(wisprof_shared wisprof_static PROPERTIES
    OUTPUT_NAME wisprof INTERPROCEDURAL_OPTIMIZATION OFF
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

install(TARGETS wisprof_shared wisprof_static EXPORT wisprof-targets
    COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/wisprof TYPE INCLUDE COMPONENT library)
install(FILES docs/wisp_counters.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 COMPONENT library)

install(EXPORT wisprof-targets NAMESPACE wisprof:: DESTINATION ${package_folder} COMPONENT library)
write_basic_package_version_file(wisprof-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${templates}/wisprof-config.cmake ${PROJECT_BINARY_DIR}/wisprof-config-version.cmake
    DESTINATION ${package_folder} COMPONENT library)

# Paths start from the file's own folder, since `cmake --install --prefix` may put it anywhere.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${templates}/wisprof.pc.in wisprof.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wisprof.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
