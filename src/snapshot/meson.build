snapshot_dependencies = [export, log, sample]

snapshot = declare_dependency(
  dependencies: snapshot_dependencies,
  link_with: static_library(
    'snapshot',
    'core.c',
    'core_file.c',
    'core_system.c',
    'live.c',
    'mutex.c',
    'print_json.c',
    'print_text.c',
    'running.c',
    'snapshot.c',
    dependencies: snapshot_dependencies,
  ),
)
