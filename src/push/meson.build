pyroscope_messages = custom_target(
  input: 'pyroscope.proto',
  output: ['pyroscope.pb-c.c', 'pyroscope.pb-c.h'],
  command: protoc_command,
)

uses = [export, curl.partial_dependency(compile_args: true)]
sources = files(
  'credentials.c',
  curl.found() ? 'http.c' : 'no_http.c',
  'pyroscope.c',
  'sender.c',
)
sources += [pyroscope_messages]

install_data('backstay-push@.service', install_dir: 'lib/systemd/system')
