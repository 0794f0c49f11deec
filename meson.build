project(
  'backstay',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 0.61',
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
libdeflate = dependency('libdeflate')
libdw = dependency('libdw')
libelf = dependency('libelf')
libiberty = cc.find_library('iberty')
if not cc.has_header('libiberty/demangle.h') and not cc.has_header('demangle.h')
  error('backstay needs the headers of libiberty (libiberty-dev, or binutils-devel)')
endif
liblzma = dependency('liblzma')
libzstd = dependency('libzstd')
libzydis = cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: host == 'x86_64')
if libzydis.found() and not cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeOperands')
  error('backstay needs Zydis 4.0 or later')
endif

# These are loaded at run time (src/base/optional.h), so the build needs only their headers.
capstone = dependency('capstone', version: '>= 4', required: get_option('capstone'))
curl = dependency('libcurl', version: '>= 7.80', required: get_option('curl'))
debuginfod = dependency('libdebuginfod', required: get_option('debuginfod'))
has_pfm = cc.has_header('perfmon/pfmlib.h', required: get_option('pfm'))

ncurses = dependency('ncursesw', version: '>= 6.1', required: get_option('ncurses'))

# The agents and libbackstay need it, and glibc has it from 2.35 on.
has_agents = cc.has_header_symbol('dlfcn.h', '_dl_find_object', args: '-D_GNU_SOURCE')

parts = {
  'agents': has_agents,
  'capstone': capstone.found(),
  'curl': curl.found(),
  'debuginfod': debuginfod.found(),
  'ncurses': ncurses.found(),
  'pfm': has_pfm,
}
summary(parts, section: 'Optional parts (see docs/install.md)', bool_yn: true)

build_options = configuration_data()
foreach name, is_built : parts
  build_options.set10('HAS_' + name.to_upper(), is_built)
endforeach
build_options.set_quoted('CAPSTONE_FILE', 'libcapstone.so.' + capstone.version().split('.')[0])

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
  assert(has_agents, 'the tests need glibc 2.35 or later')
  subdir('tests')
endif
if get_option('tests') and not meson.is_cross_build()
  subdir('bench')
endif
