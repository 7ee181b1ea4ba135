pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw)
# The demangler alone, from the C++ runtime's archive: loading libstdc++ for it would add a third
# to the memory of every command.
tl_add_layer(analysis USES tl_reader PkgConfig::LIBDW supc++)
