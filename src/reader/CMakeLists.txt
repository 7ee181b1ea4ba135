find_package(ZLIB REQUIRED)
tl_add_layer(reader USES tl_stream ZLIB::ZLIB)
tl_add_public_library(tapline-reader LAYERS base model format stream reader LINKS ZLIB::ZLIB)
