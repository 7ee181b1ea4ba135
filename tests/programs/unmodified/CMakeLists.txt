# Programs that know nothing of Tapline, for `tapline run` to preload into.
if(TAPLINE_SANITIZE)
    return()
endif()
find_package(Threads REQUIRED)
add_executable(unmodified unmodified.c)
target_link_libraries(unmodified PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(unmodified PRIVATE -fno-builtin -fno-optimize-sibling-calls -fno-inline)
