binary_dependencies = [cfi, libdeflate, libdw, libelf, libiberty, liblzma, libzstd]

binary = declare_dependency(
  dependencies: binary_dependencies,
  link_with: static_library(
    'binary',
    'binary.c',
    'debug_file.c',
    'debuginfod.c',
    'demangle.c',
    'dwarf_file.c',
    'dwarf_index.c',
    'dwarf_names.c',
    'dwarf_ranges.c',
    'dwarf_unit.c',
    'elf_file.c',
    'elf_symbols.c',
    'frame_tables.c',
    'go_functions.c',
    'jit_map.c',
    'kernel_symbols.c',
    'namer.c',
    'plt.c',
    'roots.c',
    'row_sources.c',
    'symbols.c',
    dependencies: binary_dependencies,
  ),
)
