# Compiles the web page in. Included, it sets WISPROF_PAGE_DATA; run as a script, it writes that file.

if(NOT CMAKE_SCRIPT_MODE_FILE)
    if(NOT WISPROF_LEAN)
        set(WISPROF_PAGE_DATA ${PROJECT_BINARY_DIR}/page_data.c)
        file(GLOB page_files CONFIGURE_DEPENDS web/*.html web/*.css web/*.js)
        add_custom_command(
            OUTPUT ${WISPROF_PAGE_DATA}
            COMMAND ${CMAKE_COMMAND} -Dweb=${PROJECT_SOURCE_DIR}/web -Doutput=${WISPROF_PAGE_DATA}
                    -P ${CMAKE_CURRENT_LIST_FILE}
            DEPENDS ${page_files} ${CMAKE_CURRENT_LIST_FILE}
            VERBATIM)
    endif()
    return()
endif()

function(join_files paths result)
    set(joined "")
    foreach(path IN LISTS paths)
        file(READ ${path} text)
        string(APPEND joined "${text}\n")
    endforeach()
    set(${result} "${joined}" PARENT_SCOPE)
endfunction()

file(GLOB sheets ${web}/*.css)
join_files("${sheets}" style)

# The modules become one, so their top-level names must differ, and only main.js may run anything as it loads.
file(GLOB modules ${web}/*.js)
list(REMOVE_ITEM modules ${web}/main.js)
join_files("${modules};${web}/main.js" script)
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")

file(READ ${web}/page.html page)
string(REPLACE "<!--style-->" "${style}" page "${page}")
string(REPLACE "<!--script-->" "${script}" page "${page}")
file(WRITE ${output}.html "${page}")
file(READ ${output}.html bytes HEX)
string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${output} "#include \"view/html_template.h\"\n\nconst unsigned char wisp_html_template[] = {\n${bytes}0};\n")
