cli_sources = files(
  'cfi.c',
  'cfi_dump.c',
  'command.c',
  'main.c',
  'message.c',
)
