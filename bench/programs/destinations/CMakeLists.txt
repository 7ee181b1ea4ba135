pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust)
add_compile_options(-falign-functions=64 -falign-loops=64)

# The events of bench.man, with their LTTng provider.
add_library(destinations_events STATIC)
target_link_libraries(destinations_events PUBLIC tapline::tapline)
set_target_properties(destinations_events PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
tapline_generate(destinations_events MANIFEST ../fire/bench.man PREFIX bench LTTNG)

add_executable(destinations_idle ../fire/manifest.c)
target_link_libraries(destinations_idle PRIVATE destinations_events fire_measure)

# The suite runs a copy of this one, with its libraries beside it.
add_executable(destinations_paired paired.c)
target_include_directories(destinations_paired PRIVATE ../fire)
target_link_libraries(destinations_paired PRIVATE
    destinations_events tl_base PkgConfig::LTTNG_UST ${CMAKE_DL_LIBS})
set_target_properties(destinations_paired PROPERTIES BUILD_RPATH $ORIGIN)
