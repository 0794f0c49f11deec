binary_dependencies = [cfi, libdeflate, libdw, libelf, libiberty, liblzma, libzstd]

binary = declare_dependency(
  dependencies: binary_dependencies,
  link_with: static_library(
    'binary',
    'debug_file.c',
    'demangle.c',
    'elf_file.c',
    'elf_symbols.c',
    'frame_tables.c',
    'namer.c',
    'symbols.c',
    dependencies: binary_dependencies,
  ),
)
