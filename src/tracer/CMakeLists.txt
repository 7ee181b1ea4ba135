find_package(Threads REQUIRED)
tl_add_layer(tracer USES tl_stream Threads::Threads)
tl_add_public_library(tapline LAYERS base model format unwind stream tracer LINKS Threads::Threads ${CMAKE_DL_LIBS})
