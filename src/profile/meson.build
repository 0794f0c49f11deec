profile = declare_dependency(
  dependencies: [libzstd, unwind],
  link_with: static_library(
    'profile',
    'chunks.c',
    'metric.c',
    'migration.c',
    'profile.c',
    'reader.c',
    'records.c',
    'successions.c',
    'writer.c',
    dependencies: [libzstd, unwind],
  ),
)
