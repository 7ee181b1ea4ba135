tl_add_layer(stream USES tl_format tl_unwind)
