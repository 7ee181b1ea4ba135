# test_macros.py also compiles these itself, with other compilers and options.
add_executable(macros_fields fields.c)
add_executable(macros_plugin_host plugin_host.c)
add_library(macros_plugin MODULE plugin.c)
foreach(target macros_fields macros_plugin_host macros_plugin)
    target_link_libraries(${target} PRIVATE tapline::tapline)
endforeach()
