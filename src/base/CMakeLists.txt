tl_add_layer(base)
