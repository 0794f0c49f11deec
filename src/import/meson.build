uses = [libzstd, log]
sources = files(
  'folded.c',
  'formats.c',
  'import.c',
  'input_file.c',
  'lines.c',
  'perf/archive.c',
  'perf/data.c',
  'perf/entry.c',
  'perf/header.c',
  'perf/metrics.c',
  'perf/stream.c',
  'replay.c',
)
