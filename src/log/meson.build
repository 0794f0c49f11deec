log_dependencies = [profile, target]

log = declare_dependency(
  dependencies: log_dependencies,
  link_with: static_library(
    'log',
    'log.c',
    'names.c',
    'pipeline.c',
    dependencies: log_dependencies,
  ),
)
