uses = [binary, dependency('libseccomp')]
sources = files(
  'cpu_timers.c',
  'glibc.c',
  'proc.c',
  'program_file.c',
  'rlimits.c',
  'exit_poll.c',
  'scope.c',
  'system_call.c',
  'vitals.c',
)
