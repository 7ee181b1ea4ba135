tl_add_layer(export USES tl_analysis tl_client m)
