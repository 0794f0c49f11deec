record_dependencies = [binary, profile, unwind]

record = declare_dependency(
  dependencies: record_dependencies,
  link_with: static_library(
    'record',
    'address_space.c',
    'checkup.c',
    'image.c',
    'images.c',
    'interrupts.c',
    'large_stacks.c',
    'launch.c',
    'mapped_file.c',
    'perf_event.c',
    'perf_record.c',
    'perf_ring.c',
    'perf_rings.c',
    'proc.c',
    'recorder.c',
    'sample_log.c',
    'sampler.c',
    'session.c',
    'stopper.c',
    'tasks.c',
    'unwinder.c',
    dependencies: record_dependencies,
  ),
)
