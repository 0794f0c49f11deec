uses = [launch, log, sample]
sources = files(
  'advice.c',
  'caveats.c',
  'channel.c',
  'collector.c',
  'filter.c',
  'objects.c',
  'patch/entries.c',
  'patch/layout.c',
  'patch/patcher.c',
  'patch/survey.c',
  'paths.c',
  'reader.c',
  'sampler.c',
  'timeline.c',
  'trace.c',
  'tree.c',
)
