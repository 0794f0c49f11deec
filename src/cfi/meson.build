cfi = declare_dependency(
  dependencies: unwind,
  link_with: static_library(
    'cfi',
    'entry.c',
    'program.c',
    'row_text.c',
    'table.c',
    dependencies: unwind,
  ),
)
