# A user's project. test_install.py builds it against an installed copy, and .ci/run against the
# source.
cmake_minimum_required(VERSION 3.18)
project(shop C)

if(TAPLINE_SOURCE)
    include(FetchContent)
    FetchContent_Declare(tapline SOURCE_DIR ${TAPLINE_SOURCE})
    FetchContent_MakeAvailable(tapline)
else()
    find_package(tapline 0.1 REQUIRED)
    foreach(library tapline-reader tapline-reader_static)
        add_executable(read_${library} read.c)
        target_link_libraries(read_${library} PRIVATE tapline::${library})
    endforeach()
endif()

foreach(library tapline tapline_static tapline_disabled)
    add_executable(shop_${library} shop.c)
    target_link_libraries(shop_${library} PRIVATE tapline::${library})
    tapline_generate(shop_${library} MANIFEST shop.man PREFIX shop)
endforeach()

add_executable(runtime runtime.c)
target_link_libraries(runtime PRIVATE tapline::dotnet_runtime)
