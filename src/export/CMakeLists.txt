tl_add_layer(export USES tl_analysis m)
