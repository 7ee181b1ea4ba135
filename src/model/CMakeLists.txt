tl_add_layer(model USES tl_base)
