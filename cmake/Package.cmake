# What is installed beside the program, and the Debian package and the tarball that `cpack` makes of it all.

set(WISPROF_LEAN_BUILDS ${PROJECT_SOURCE_DIR}/build/target
    CACHE PATH "The folder of the lean builds for --ssh and --adb, which are installed if it exists")

# remote/lean_build.c looks for them beside the program's folder. They may be built after this is configured.
if(NOT WISPROF_LEAN)
    install(CODE "
        if(EXISTS \"${WISPROF_LEAN_BUILDS}\")
            file(INSTALL \"${WISPROF_LEAN_BUILDS}/\" USE_SOURCE_PERMISSIONS
                DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib/wisprof\")
        endif()")
endif()

if(NOT WISPROF_OPROFILE_NAMES)
    set(unwanted_pages PATTERN o*.1 EXCLUDE)
endif()
install(DIRECTORY docs/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 ${unwanted_pages})
install(DIRECTORY docs/ examples TYPE DOC FILES_MATCHING
    PATTERN man EXCLUDE PATTERN *.md PATTERN *.png PATTERN *.c PATTERN *.service PATTERN S90*)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES packaging/completion/wisprof.bash
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME wisprof)
install(FILES packaging/completion/_wisprof DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CPU profiler for embedded Linux and Android")
set(CPACK_PACKAGE_CONTACT "wisprof")
set(CPACK_PACKAGE_FILE_NAME wisprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "wisprof samples whole call stacks on the kernel that a device already has.
When a result is empty or partial, it gives the cause and the fix.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${WISPROF_LIBRARY})
# These are loaded or run on demand, so no tool finds them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdw1, liblzma5, libzstd1, binutils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, openssh-client, adb")
if(WISPROF_OPROFILE_NAMES)
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS oprofile)
endif()

include(CPack)
