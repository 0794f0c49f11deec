project(
  'backstay',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
host = host_machine.cpu_family()
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-Wno-missing-field-initializers',
  language: 'c',
)

threads = dependency('threads')
libcapstone_headers = dependency('capstone').partial_dependency(compile_args: true)
libdeflate = dependency('libdeflate')
libdw = dependency('libdw')
libelf = dependency('libelf')
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
liblzma = dependency('liblzma')
libzstd = dependency('libzstd')
libzydis = cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: host == 'x86_64')

source_root = include_directories('src')

subdir('src')

backstay = executable(
  'backstay',
  cli_sources,
  c_args: '-DBACKSTAY_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [binary, count, export, import, profile, push, record, repair, snapshot, trace, view],
  install: true,
)

subdir('examples')
subdir('shell')

if get_option('tests')
  subdir('tests')
endif
if get_option('tests') and not meson.is_cross_build()
  subdir('bench')
endif
