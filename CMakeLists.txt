cmake_minimum_required(VERSION 3.18)
project(tapline VERSION 0.1.0 LANGUAGES C DESCRIPTION "Event tracing for Linux programs, in .NET's formats")

option(TAPLINE_TESTS "Build the tests and examples" OFF)
option(TAPLINE_WERROR "Treat warnings as errors" OFF)
set(TAPLINE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
include(cmake/compiler.cmake)
include(cmake/layers.cmake)

# Each layer may use only those that it names, which come before it here.
foreach(layer base model format manifest gen unwind stream tracer preload reader client analysis export cli)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
        add_subdirectory(src/${layer})
    endif()
endforeach()

if(TAPLINE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
