trace_dependencies = [launch, log, sample]

trace = declare_dependency(
  dependencies: trace_dependencies,
  link_with: static_library(
    'trace',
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
    'patch/writer.c',
    'paths.c',
    'reader.c',
    'sampler.c',
    'timeline.c',
    'trace.c',
    'tree.c',
    dependencies: trace_dependencies,
  ),
)
