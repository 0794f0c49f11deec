base = declare_dependency(
  include_directories: source_root,
  dependencies: threads,
  link_with: static_library(
    'base',
    'arena.c',
    'budget.c',
    'buffer.c',
    'error.c',
    'map.c',
    'memory.c',
    'output.c',
    'string_pool.c',
    'text.c',
    include_directories: source_root,
  ),
)
