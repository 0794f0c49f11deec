uses = [binary, dependency('jansson')]
sources = files(
  'baseline.c',
  'batch.c',
  'check.c',
  'check_output.c',
  'code_file.c',
  'destination.c',
  'elf_copy.c',
  'fix.c',
  'pack.c',
  'segment_table.c',
  'suggest.c',
)
