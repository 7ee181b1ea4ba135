tl_add_layer(client USES tl_reader)
