libcurl_headers = dependency('libcurl').partial_dependency(compile_args: true)

pyroscope_messages = custom_target(
  input: 'pyroscope.proto',
  output: ['pyroscope.pb-c.c', 'pyroscope.pb-c.h'],
  command: protoc_command,
)

push = declare_dependency(
  dependencies: [export, threads],
  link_with: static_library(
    'push',
    'credentials.c',
    'http.c',
    'parts.c',
    'pyroscope.c',
    'sender.c',
    pyroscope_messages,
    dependencies: [export, libcurl_headers, protobuf_c, threads],
  ),
)

install_data('backstay-push@.service', install_dir: 'lib/systemd/system')
