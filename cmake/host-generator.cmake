# A cross build cannot run a generator that it compiled. Unless TAPLINE_GENERATOR names one, this
# builds one with the host's compiler when a target first needs it.
include(ExternalProject)
include(cmake/tapline-generate.cmake)

set(host_build ${PROJECT_BINARY_DIR}/host)
set(cross_settings CC CFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE
    PKG_CONFIG PKG_CONFIG_LIBDIR PKG_CONFIG_PATH PKG_CONFIG_SYSROOT_DIR)
list(TRANSFORM cross_settings PREPEND --unset=)
ExternalProject_Add(tapline_host_build
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    BINARY_DIR ${host_build}
    CONFIGURE_COMMAND ${CMAKE_COMMAND} -E env ${cross_settings}
        ${CMAKE_COMMAND} -G ${CMAKE_GENERATOR} -DTAPLINE_TOOLS=OFF ${PROJECT_SOURCE_DIR}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target tapline-gen
    BUILD_BYPRODUCTS ${host_build}/bin/tapline-gen
    BUILD_ALWAYS ON
    INSTALL_COMMAND ""
    EXCLUDE_FROM_ALL ON)

add_executable(tapline-gen IMPORTED GLOBAL)
set_target_properties(tapline-gen PROPERTIES IMPORTED_LOCATION ${host_build}/bin/tapline-gen)
add_dependencies(tapline-gen tapline_host_build)
