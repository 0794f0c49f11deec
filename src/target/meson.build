uses = [linux, unwind]
sources = files(
  'address_space.c',
  'code_copy.c',
  'generated_code.c',
  'generated_rows.c',
  'images.c',
  'live_system.c',
  'moved_text.c',
  'sleeper.c',
  'system.c',
  'target.c',
  'tasks.c',
  'vetting.c',
  'zip.c',
)
