uses = [profile, target]
sources = files(
  'log.c',
  'names.c',
  'pipeline.c',
  'scripts.c',
)
