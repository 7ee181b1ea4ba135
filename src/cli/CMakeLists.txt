# Each commands/NAME.c defines tl_command_NAME, and so becomes `tapline NAME`.
file(GLOB command_files CONFIGURE_DEPENDS commands/*.c)
set(command_list "")
foreach(file ${command_files})
    get_filename_component(command ${file} NAME_WE)
    string(APPEND command_list "TL_COMMAND(${command})\n")
endforeach()
file(CONFIGURE OUTPUT command_list.inc CONTENT "${command_list}")

get_property(layers GLOBAL PROPERTY TAPLINE_LAYERS)
list(REMOVE_ITEM layers tl_tracer tl_preload)
tl_add_layer(cli USES ${layers} EXCLUDE "/cli/(main\\.c$|standalone/|describe/)")
target_include_directories(tl_cli PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

add_executable(tapline_command main.c)
target_link_libraries(tapline_command PRIVATE tl_cli)
target_compile_definitions(tapline_command PRIVATE TL_VERSION="${PROJECT_VERSION}")
set_target_properties(tapline_command PROPERTIES OUTPUT_NAME tapline)
tl_install(tapline_command)

if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(describe)
endif()
