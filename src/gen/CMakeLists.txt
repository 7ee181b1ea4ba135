tl_add_layer(gen USES tl_format tl_manifest)

# `tapline gen` alone. The whole command depends on generated code, so it cannot make that code.
set(cli ${PROJECT_SOURCE_DIR}/src/cli)
file(CONFIGURE OUTPUT command_list.inc CONTENT "TL_COMMAND(gen)\n")
add_executable(tapline-gen ${cli}/standalone/main.c ${cli}/command.c ${cli}/commands/gen.c)
target_include_directories(tapline-gen PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tapline-gen PRIVATE tl_gen)
tl_install(tapline-gen)

include(${PROJECT_SOURCE_DIR}/cmake/tapline-generate.cmake)
