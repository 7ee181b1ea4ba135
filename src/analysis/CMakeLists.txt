pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw)
# The C++ runtime is there for its demangler.
tl_add_layer(analysis USES tl_reader PkgConfig::LIBDW stdc++)
