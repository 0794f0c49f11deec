# The library runs inside other programs. So it compiles the sources that it shares once more: with
# hidden names, without sanitizers, and without lazy binding, which takes kilobytes of stack.
library_root = include_directories('../../include')
host_folder = '../arch' / host
plain = ['b_sanitize=none', 'b_lto=false']

library_parts = static_library(
  'library_parts',
  'backstay.c',
  'libraries.c',
  'loaded_object.c',
  'own_memory.c',
  'permanent.c',
  '../arch/row.c',
  '../cfi/entry.c',
  '../cfi/extent.c',
  '../cfi/packed.c',
  '../cfi/program.c',
  '../cfi/row_policy.c',
  '../cfi/table.c',
  host_folder / 'entry.S',
  host_folder / 'host.c',
  host_folder / 'live.c',
  arch_sources[host],
  unwind_sources,
  c_args: ['-fno-plt', '-ffunction-sections', '-fdata-sections', '-fasynchronous-unwind-tables'],
  gnu_symbol_visibility: 'hidden',
  include_directories: [library_root, source_root],
  override_options: plain,
  pic: true,
)

shared_backstay = shared_library(
  'backstay',
  link_whole: library_parts,
  link_args: [
    '-Wl,--gc-sections,-z,now',
    '-Wl,--version-script=' + meson.current_source_dir() / 'backstay.map',
  ],
  link_depends: 'backstay.map',
  override_options: plain,
  version: '0.1.0',
  install: true,
)
libbackstay = declare_dependency(include_directories: library_root, link_with: shared_backstay)

# In an archive of several objects, hidden names would still clash with the program's.
merged_parts = custom_target(
  input: library_parts,
  output: 'merged.o',
  command: [
    cc.cmd_array(),
    ['-r', '-nostdlib', '-Wl,--gc-sections,--gc-keep-exported', '-o', '@OUTPUT@'],
    ['-Wl,--whole-archive', '@INPUT@'],
  ],
)
sealed_parts = custom_target(
  input: merged_parts,
  output: 'backstay.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
static_library('backstay', sealed_parts, install: true)

install_headers('../../include/backstay.h')
import('pkgconfig').generate(
  shared_backstay,
  name: 'backstay',
  description: 'Whole, true stacks of the running program, also in a signal handler',
)
