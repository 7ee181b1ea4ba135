# libtapline-lttng.so, which libtapline loads when it is wanted. It needs LTTng's headers.
pkg_check_modules(LTTNG_UST IMPORTED_TARGET lttng-ust>=2.13)
find_library(TAPLINE_LTTNG_LIBRARY lttng-ust) # in a cross build, pkg-config may find the host's
if(LTTNG_UST_FOUND AND TAPLINE_LTTNG_LIBRARY)
    add_library(tapline-lttng MODULE event_source.c)
    target_include_directories(tapline-lttng PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(tapline-lttng PRIVATE PkgConfig::LTTNG_UST ${CMAKE_DL_LIBS})
    install(TARGETS tapline-lttng DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
