log_dependencies = [profile, target]

log = declare_dependency(
  dependencies: log_dependencies,
  link_with: static_library(
    'log',
    'image_names.c',
    'sample_log.c',
    dependencies: log_dependencies,
  ),
)
