uses = [libzstd, unwind]
sources = files(
  'chunks.c',
  'levels.c',
  'metric.c',
  'migration.c',
  'profile.c',
  'reader.c',
  'records.c',
  'successions.c',
  'writer.c',
)
