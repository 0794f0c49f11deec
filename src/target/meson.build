target_dependencies = [linux, unwind]

target = declare_dependency(
  dependencies: target_dependencies,
  link_with: static_library(
    'target',
    'address_space.c',
    'images.c',
    'live_system.c',
    'sleeper.c',
    'system.c',
    'target.c',
    'tasks.c',
    dependencies: target_dependencies,
  ),
)
