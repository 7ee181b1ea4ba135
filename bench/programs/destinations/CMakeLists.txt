# fire_manifest again, with its LTTng provider. The suite runs a copy, with its libraries beside it.
add_executable(fire_destinations ../fire/manifest.c)
target_compile_options(fire_destinations PRIVATE -falign-functions=64 -falign-loops=64)
target_link_libraries(fire_destinations PRIVATE fire_measure tapline::tapline)
set_target_properties(fire_destinations PROPERTIES BUILD_RPATH $ORIGIN)
tapline_generate(fire_destinations MANIFEST ../fire/bench.man PREFIX bench LTTNG)
