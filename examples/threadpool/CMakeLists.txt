find_package(Threads REQUIRED)

add_executable(threadpool main.c lock.c pool.c)
target_link_libraries(threadpool PRIVATE tapline::dotnet_runtime Threads::Threads)
