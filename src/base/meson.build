configure_file(output: 'build_options.h', configuration: build_options)

base = declare_dependency(
  include_directories: source_root,
  dependencies: threads,
  link_with: static_library(
    'base',
    'arena.c',
    'budget.c',
    'buffer.c',
    'claim.c',
    'cpu_alarm.c',
    'error.c',
    'file_kind.c',
    'guarded_file.c',
    'language.c',
    'map.c',
    'memory.c',
    'optional.c',
    'output.c',
    'parallel.c',
    'random.c',
    'stall.c',
    'string_pool.c',
    'text.c',
    include_directories: source_root,
  ),
)
