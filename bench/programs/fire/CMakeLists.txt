find_package(Threads REQUIRED)
pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust)

# Alignment alone can triple the time of a loop this short.
add_compile_options(-falign-functions=64 -falign-loops=64)

add_library(fire_measure OBJECT measure.c)
target_link_libraries(fire_measure PUBLIC tl_base Threads::Threads)
foreach(subject floor lttng macro manifest)
    add_executable(fire_${subject} ${subject}.c)
    target_link_libraries(fire_${subject} PRIVATE fire_measure)
endforeach()

target_include_directories(fire_lttng PRIVATE .)
target_link_libraries(fire_lttng PRIVATE PkgConfig::LTTNG_UST ${CMAKE_DL_LIBS})
target_link_libraries(fire_macro PRIVATE tapline::tapline)
target_link_libraries(fire_manifest PRIVATE tapline::tapline)
tapline_generate(fire_manifest MANIFEST bench.man PREFIX bench)
