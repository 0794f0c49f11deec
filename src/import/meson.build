uses = [libzstd, log]
sources = files(
  'call_chain.c',
  'folded.c',
  'formats.c',
  'import.c',
  'intake.c',
  'lines.c',
  'perf/archive.c',
  'perf/data.c',
  'perf/entry.c',
  'perf/header.c',
  'perf/kernel.c',
  'perf/metrics.c',
  'perf/order.c',
  'perf/stream.c',
  'replay.c',
)
