repair_dependencies = [binary, dependency('jansson'), threads]

repair = declare_dependency(
  dependencies: repair_dependencies,
  link_with: static_library(
    'repair',
    'baseline.c',
    'batch.c',
    'check.c',
    'check_output.c',
    'code_file.c',
    'destination.c',
    'elf_copy.c',
    'fix.c',
    'lookup.c',
    'pack.c',
    'segment_table.c',
    'suggest.c',
    dependencies: repair_dependencies,
  ),
)
