# targets/NAME.c is a libFuzzer target, which scripts/fuzz builds with TAPLINE_FUZZ and runs. Other
# builds only compile them, so that they keep up with the code.
pkg_check_modules(FUZZ_JANSSON REQUIRED IMPORTED_TARGET jansson)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(fuzz_shared STATIC fuzz.c)
target_include_directories(fuzz_shared PUBLIC .)
target_link_libraries(fuzz_shared PUBLIC tl_agent tl_gen PkgConfig::FUZZ_JANSSON)

add_executable(fuzz_seeds seeds.c)
target_link_libraries(fuzz_seeds PRIVATE tl_tracer)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
add_custom_target(fuzzers DEPENDS fuzz_seeds)
foreach(file ${targets})
    get_filename_component(name ${file} NAME_WE)
    if(TAPLINE_FUZZ)
        add_executable(fuzz_${name} ${file})
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer
            LINKER:--wrap=open)
    else()
        add_library(fuzz_${name} OBJECT ${file})
    endif()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_shared)
    add_dependencies(fuzzers fuzz_${name})
endforeach()
target_link_libraries(fuzz_message PRIVATE tl_tracer)
target_link_libraries(fuzz_perf_sample PRIVATE tl_observe)
target_link_libraries(fuzz_socket_tables PRIVATE tl_observe)
target_link_options(fuzz_socket_tables PRIVATE LINKER:--wrap=fopen)
target_link_libraries(fuzz_task_files PRIVATE tl_observe)
target_link_libraries(fuzz_typed_time PRIVATE tl_cli)
