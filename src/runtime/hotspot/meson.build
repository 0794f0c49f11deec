compiler_sources += files(
  'blobs.c',
  'codelets.c',
  'frames.c',
  'hotspot.c',
  'layout.c',
  'machine.c',
  'methods.c',
  'scan.c',
  'sites.c',
  'threads.c',
  'unloading.c',
)
