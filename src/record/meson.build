record_dependencies = [launch, log, sample]

system_calls = custom_target(
  output: 'system_calls.h',
  command: [find_program('python3'), files('../../tools/list_system_calls.py'), cc.cmd_array()],
  capture: true,
)

record = declare_dependency(
  dependencies: record_dependencies,
  link_with: static_library(
    'record',
    'doctor.c',
    'live_memory.c',
    'recorder.c',
    'session.c',
    'sleeper.c',
    'sources.c',
    'stand_ins.c',
    'wall.c',
    'watch/books.c',
    'watch/plan.c',
    'watch/watcher.c',
    system_calls,
    dependencies: record_dependencies,
  ),
)
