tl_add_layer(format USES tl_model)
