# OProfile's command names, beside wisprof in the build folder and where it is installed.
option(WISPROF_OPROFILE_NAMES "Provide opcontrol, opreport and the rest under their own names" ON)

set(oprofile_links oprofiled operf ocount ophelp opreport opannotate opgprof oparchive opimport)
set(oprofile_folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

file(MAKE_DIRECTORY ${oprofile_folder})
foreach(name opcontrol ${oprofile_links})
    file(REMOVE ${oprofile_folder}/${name})
endforeach()
if(NOT WISPROF_OPROFILE_NAMES)
    return()
endif()

foreach(name ${oprofile_links})
    file(CREATE_LINK wisprof ${oprofile_folder}/${name} SYMBOLIC)
    install(FILES ${oprofile_folder}/${name} TYPE BIN)
endforeach()
configure_file(scripts/opcontrol ${oprofile_folder}/opcontrol COPYONLY)
install(PROGRAMS scripts/opcontrol TYPE BIN)
