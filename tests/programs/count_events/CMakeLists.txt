add_executable(count_events count_events.c)
target_link_libraries(count_events PRIVATE tapline::tapline-reader)
