cfi = declare_dependency(
  dependencies: unwind,
  link_with: static_library(
    'cfi',
    'directive.c',
    'entry.c',
    'extent.c',
    'packed.c',
    'plan.c',
    'program.c',
    'row_text.c',
    'table.c',
    'writer.c',
    dependencies: unwind,
  ),
)
