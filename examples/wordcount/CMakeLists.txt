find_package(Threads REQUIRED)

add_executable(wordcount wordcount.c tally.c)
target_link_libraries(wordcount PRIVATE tapline::tapline Threads::Threads)
tapline_generate(wordcount MANIFEST wordcount.man PREFIX events)
