linux_dependencies = [binary, dependency('libseccomp')]

linux = declare_dependency(
  dependencies: linux_dependencies,
  link_with: static_library(
    'linux',
    'cpu_timers.c',
    'proc.c',
    'program_file.c',
    'rlimits.c',
    'roll_call.c',
    'system_call.c',
    dependencies: linux_dependencies,
  ),
)
