binary_dependencies = [cfi, libelf, libdw]

binary = declare_dependency(
  dependencies: binary_dependencies,
  link_with: static_library(
    'binary',
    'elf_file.c',
    'frame_tables.c',
    dependencies: binary_dependencies,
  ),
)
