pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET GLOBAL expat)
tl_add_layer(manifest USES tl_model PkgConfig::EXPAT)
