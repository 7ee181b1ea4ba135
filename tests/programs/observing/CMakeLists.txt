foreach(name observe interrupt_often)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE tl_observe)
endforeach()

add_executable(refuse_calls refuse_calls.c)
add_executable(ring_waits ring_waits.c)

add_executable(observed observed.c planted_waits.c fragile_calls.c)
target_link_libraries(observed PRIVATE pthread)

# A sanitizer's own threads, frames and tracing would be watched too.
foreach(name observed refuse_calls ring_waits)
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all)
endforeach()
