cli_sources = files(
  'cfi.c',
  'cfi_dump.c',
  'command.c',
  'doctor.c',
  'export.c',
  'input.c',
  'main.c',
  'message.c',
  'record.c',
  'report.c',
)
