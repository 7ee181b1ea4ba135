add_executable(attach_paced paced.c)
target_link_libraries(attach_paced PRIVATE tapline::tapline tl_base)
