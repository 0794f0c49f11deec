uses = [binary, dependency('libseccomp')]
sources = files(
  'cpu_timers.c',
  'proc.c',
  'program_file.c',
  'rlimits.c',
  'roll_call.c',
  'system_call.c',
)
