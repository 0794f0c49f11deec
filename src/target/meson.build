uses = [linux, unwind]
sources = files(
  'address_space.c',
  'images.c',
  'live_system.c',
  'sleeper.c',
  'system.c',
  'target.c',
  'tasks.c',
)
