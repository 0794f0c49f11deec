sample_dependencies = [launch, target]

sample = declare_dependency(
  dependencies: sample_dependencies,
  link_with: static_library(
    'sample',
    'counter.c',
    'counter_library.c',
    'hold/copy.c',
    'hold/exchange.c',
    'hold/holder.c',
    'hold/pace.c',
    'hold/plan.c',
    'hold/priority.c',
    'hold/proof.c',
    'hold/reader.c',
    'perf/attach.c',
    'perf/event.c',
    'perf/feeds.c',
    'perf/record.c',
    'perf/ring.c',
    'perf/rings.c',
    'perf/sampler.c',
    'signal/mail_events.c',
    'signal/mail_reader.c',
    'signal/sampler.c',
    dependencies: sample_dependencies,
  ),
)
