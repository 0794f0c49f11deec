interpreter_sources += files(
  'chain.c',
  'code.c',
  'layout.c',
  'lines.c',
  'objects.c',
  'placing.c',
  'python.c',
  'qualified_name.c',
  'threads.c',
  'top.c',
)
