protoc_command = [
  find_program('protoc-c', native: true),
  '--proto_path=@CURRENT_SOURCE_DIR@',
  '--c_out=@OUTDIR@',
  '@INPUT@',
]

# pprof's format, which import reads and export writes.
protobuf_c = dependency('libprotobuf-c')
pprof_code = custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: protoc_command,
)
pprof_messages = declare_dependency(
  sources: pprof_code[1],
  link_with: static_library('pprof', pprof_code, dependencies: protobuf_c),
  dependencies: protobuf_c,
)

uses = [libzstd, unwind]
sources = files(
  'chunks.c',
  'identity.c',
  'levels.c',
  'metric.c',
  'migration.c',
  'profile.c',
  'reader.c',
  'records.c',
  'successions.c',
  'writer.c',
)
