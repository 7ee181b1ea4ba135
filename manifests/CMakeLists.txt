# libtapline-dotnet-runtime.a holds the probes behind <tapline/dotnet_runtime.h>. It is an archive
# alone, because probes are hidden from other modules.
add_library(tapline-dotnet-runtime STATIC)
add_library(tapline::dotnet_runtime ALIAS tapline-dotnet-runtime)
if(NOT TAPLINE_SANITIZE) # with one, so many tracepoints take too long to compile
    set(with_lttng LTTNG)
endif()
tapline_generate(tapline-dotnet-runtime MANIFEST dotnet_runtime.man PREFIX dotnet CORECLR
    ${with_lttng})
target_include_directories(tapline-dotnet-runtime PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tapline-dotnet-runtime INTERFACE tapline)
set_target_properties(tapline-dotnet-runtime PROPERTIES
    EXPORT_NAME dotnet_runtime ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

get_directory_property(is_built_on_demand EXCLUDE_FROM_ALL)
if(is_built_on_demand)
    return()
endif()
install(TARGETS tapline-dotnet-runtime EXPORT tapline-targets)
if(TARGET tapline-dotnet-runtime_dotnet_lttng)
    install(TARGETS tapline-dotnet-runtime_dotnet_lttng DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tapline-dotnet-runtime.tapline/dotnet.h
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tapline)
install(FILES dotnet_runtime.man DESTINATION ${CMAKE_INSTALL_DATADIR}/tapline)
