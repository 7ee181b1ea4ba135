# The host and its plugin, each with the shared library and with a static copy of its own.
foreach(linkage tapline tapline_static)
    string(REPLACE tapline "" suffix ${linkage})
    add_executable(host${suffix} host.c crashing.c forking.c hostile.c)
    target_link_libraries(host${suffix} PRIVATE ${linkage})
    add_library(host_plugin${suffix} MODULE plugin.c)
    target_link_libraries(host_plugin${suffix} PRIVATE ${linkage})
endforeach()
add_executable(host_loader loader.c)

add_executable(host_ignoring_dotnet host.c crashing.c forking.c hostile.c)
target_link_libraries(host_ignoring_dotnet PRIVATE tapline)
target_compile_definitions(host_ignoring_dotnet PRIVATE IGNORES_DOTNET)

add_executable(host_tally tally.c)
target_link_libraries(host_tally PRIVATE tapline-reader)
