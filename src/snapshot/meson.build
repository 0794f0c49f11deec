uses = [analysis, export, log, sample]
sources = files(
  'core.c',
  'core_file.c',
  'core_system.c',
  'live.c',
  'mutex.c',
  'print_frames.c',
  'print_json.c',
  'print_text.c',
  'running.c',
  'snapshot.c',
)
