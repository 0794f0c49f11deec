libcurl_headers = dependency('libcurl').partial_dependency(compile_args: true)

pyroscope_messages = custom_target(
  input: 'pyroscope.proto',
  output: ['pyroscope.pb-c.c', 'pyroscope.pb-c.h'],
  command: protoc_command,
)

uses = [export, libcurl_headers]
sources = files(
  'credentials.c',
  'http.c',
  'pyroscope.c',
  'sender.c',
)
sources += [pyroscope_messages]

install_data('backstay-push@.service', install_dir: 'lib/systemd/system')
