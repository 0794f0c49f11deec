export = declare_dependency(
  dependencies: analysis,
  link_with: static_library(
    'export',
    'export.c',
    'folded.c',
    dependencies: analysis,
  ),
)
