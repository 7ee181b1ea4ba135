# tapline_generate(TARGET MANIFEST file PREFIX name
#                  [CORECLR] [TABLES] [INCLUDE event...] [EXCLUDE event...])
#
# Generates NAME.h and NAME.c from the manifest, and builds TARGET with them. Call it in the folder
# that defines TARGET, and link TARGET with tapline::tapline or tapline::tapline_static.
#
# TAPLINE_GENERATOR names a `tapline` or `tapline-gen` to run instead of this package's own, as a
# cross build needs.
function(tapline_generate target)
    cmake_parse_arguments(PARSE_ARGV 1 gen "CORECLR;TABLES" "MANIFEST;PREFIX" "INCLUDE;EXCLUDE")
    if(NOT gen_MANIFEST OR NOT gen_PREFIX OR gen_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "Usage: tapline_generate(TARGET MANIFEST file PREFIX name "
            "[CORECLR] [TABLES] [INCLUDE event...] [EXCLUDE event...])")
    endif()

    if(TAPLINE_GENERATOR)
        set(generator ${TAPLINE_GENERATOR})
    elseif(TARGET tapline-gen)
        set(generator tapline-gen)
    else()
        # This file is installed in PREFIX/lib/cmake/tapline or PREFIX/lib/ARCH/cmake/tapline.
        set(above ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../..)
        find_program(TAPLINE_GENERATOR tapline-gen HINTS ${above}/bin ${above}/../bin REQUIRED)
        set(generator ${TAPLINE_GENERATOR})
    endif()

    get_filename_component(manifest ${gen_MANIFEST} ABSOLUTE)
    set(inputs ${generator} ${manifest})
    set(options "")
    foreach(flag CORECLR TABLES)
        if(gen_${flag})
            string(TOLOWER --${flag} option)
            list(APPEND options ${option})
        endif()
    endforeach()
    foreach(kind INCLUDE EXCLUDE)
        string(TOLOWER --${kind} option)
        foreach(events ${gen_${kind}})
            list(APPEND options ${option} ${events})
            get_filename_component(file ${events} ABSOLUTE)
            if(EXISTS ${file})
                list(APPEND inputs ${file})
            endif()
        endforeach()
    endforeach()

    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.tapline)
    set(outputs ${folder}/${gen_PREFIX}.h ${folder}/${gen_PREFIX}.c)
    add_custom_command(OUTPUT ${outputs}
        COMMAND ${generator} gen ${manifest} --prefix ${gen_PREFIX} -o ${folder} ${options}
        DEPENDS ${inputs} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
    if(NOT CMAKE_C_COMPILER_LOADED)
        set_source_files_properties(${folder}/${gen_PREFIX}.c PROPERTIES LANGUAGE CXX)
    endif()
    target_sources(${target} PRIVATE ${outputs})
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
endfunction()
