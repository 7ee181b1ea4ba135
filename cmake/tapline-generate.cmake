# tapline_generate(TARGET MANIFEST file PREFIX name
#                  [LTTNG] [CORECLR] [TABLES] [INCLUDE event...] [EXCLUDE event...])
#
# Generates NAME.h and NAME.c from the manifest, and builds TARGET with them. Call it in the folder
# that defines TARGET, and link TARGET with tapline::tapline or tapline::tapline_static.
#
# LTTNG also builds libNAME_lttng.so beside TARGET, as the target TARGET_NAME_lttng, where LTTng's
# headers are installed.
#
# TAPLINE_GENERATOR names a `tapline` or `tapline-gen` to run instead of this package's own, as a
# cross build needs.
function(tapline_generate target)
    cmake_parse_arguments(PARSE_ARGV 1 gen "LTTNG;CORECLR;TABLES" "MANIFEST;PREFIX" "INCLUDE;EXCLUDE")
    if(NOT gen_MANIFEST OR NOT gen_PREFIX OR gen_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "Usage: tapline_generate(TARGET MANIFEST file PREFIX name "
            "[LTTNG] [CORECLR] [TABLES] [INCLUDE event...] [EXCLUDE event...])")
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
    foreach(flag LTTNG CORECLR TABLES)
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
    if(gen_LTTNG)
        set(provider ${folder}/${gen_PREFIX}_lttng.c)
        tapline_add_lttng_provider(${target} ${gen_PREFIX} ${provider})
    else()
        set(provider "")
    endif()
    add_custom_command(OUTPUT ${outputs} ${provider}
        COMMAND ${generator} gen ${manifest} --prefix ${gen_PREFIX} -o ${folder} ${options}
        DEPENDS ${inputs} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
    if(NOT CMAKE_C_COMPILER_LOADED)
        set_source_files_properties(${folder}/${gen_PREFIX}.c PROPERTIES LANGUAGE CXX)
    endif()
    target_sources(${target} PRIVATE ${outputs})
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
endfunction()

function(tapline_add_lttng_provider target prefix source)
    find_path(TAPLINE_LTTNG_HEADERS lttng/ust-api-compat.h) # new in 2.13
    find_library(TAPLINE_LTTNG_LIBRARY lttng-ust)
    if(NOT TAPLINE_LTTNG_HEADERS OR NOT TAPLINE_LTTNG_LIBRARY OR NOT CMAKE_C_COMPILER_LOADED)
        message(STATUS "Not building lib${prefix}_lttng.so, which needs C and LTTng-UST 2.13")
        return()
    endif()
    set(library ${target}_${prefix}_lttng)
    add_library(${library} MODULE ${source})
    set_target_properties(${library} PROPERTIES
        OUTPUT_NAME ${prefix}_lttng LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:${target}>)
    target_include_directories(${library} PRIVATE ${TAPLINE_LTTNG_HEADERS}
        $<TARGET_PROPERTY:tapline::tapline,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_libraries(${library} PRIVATE ${TAPLINE_LTTNG_LIBRARY} ${CMAKE_DL_LIBS})
    add_dependencies(${target} ${library})
endfunction()
