compiler_sources += files(
  'classes.c',
  'code.c',
  'deoptimization.c',
  'frames.c',
  'functions.c',
  'heap.c',
  'layout.c',
  'positions.c',
  'rows.c',
  'scripts.c',
  'v8.c',
)
