interpreter_sources += files(
  'frame_text.c',
  'glimpser.c',
  'pairing.c',
  'peek.c',
  'thread_search.c',
  'variable.c',
)
