record_dependencies = [launch, log, sample]

record = declare_dependency(
  dependencies: record_dependencies,
  link_with: static_library(
    'record',
    'doctor.c',
    'live_memory.c',
    'recorder.c',
    'session.c',
    'sources.c',
    'stand_ins.c',
    'wall.c',
    'watch/ledger_reader.c',
    'watch/watcher.c',
    dependencies: record_dependencies,
  ),
)
