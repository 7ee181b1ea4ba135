add_executable(stacks_fire fire.c)
target_link_libraries(stacks_fire PRIVATE tapline::tapline tl_base)
target_compile_options(stacks_fire PRIVATE -fomit-frame-pointer -fno-optimize-sibling-calls)
