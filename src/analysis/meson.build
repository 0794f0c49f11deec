analysis = declare_dependency(
  dependencies: [binary, profile],
  link_with: static_library(
    'analysis',
    'callers.c',
    'caveats.c',
    'figures.c',
    'flat.c',
    'labels.c',
    'load.c',
    'near_names.c',
    'selection.c',
    'top_down.c',
    'tree.c',
    'trust.c',
    dependencies: [binary, profile],
  ),
)
