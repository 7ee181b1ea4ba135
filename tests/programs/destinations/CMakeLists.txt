add_executable(destinations main.c)
target_link_libraries(destinations PRIVATE tapline::tapline)
tapline_generate(destinations MANIFEST shop.man PREFIX shop LTTNG)
add_dependencies(destinations tapline-lttng)

add_executable(destinations_macro_only macro_only.c)
target_link_libraries(destinations_macro_only PRIVATE tapline::tapline)

add_executable(unloading unloading.c)
target_link_libraries(unloading PRIVATE ${CMAKE_DL_LIBS})
