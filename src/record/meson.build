uses = [launch, log, sample]
sources = files(
  'census.c',
  'doctor.c',
  'live_memory.c',
  'recorder.c',
  'session.c',
  'sources.c',
  'stand_ins.c',
  'wall.c',
  'wall_spans.c',
  'watch/ledger_reader.c',
  'watch/lock_names.c',
  'watch/tail_calls.c',
  'watch/watcher.c',
)
