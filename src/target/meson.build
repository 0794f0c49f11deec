target_dependencies = [linux, profile, unwind]

target = declare_dependency(
  dependencies: target_dependencies,
  link_with: static_library(
    'target',
    'address_space.c',
    'image.c',
    'images.c',
    'mapped_file.c',
    'tasks.c',
    'unwinder.c',
    dependencies: target_dependencies,
  ),
)
