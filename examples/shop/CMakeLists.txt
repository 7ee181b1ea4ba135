add_executable(shop shop.c)
target_link_libraries(shop PRIVATE tapline::tapline)
