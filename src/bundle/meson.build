# What tools/dist.py adds to a build, so that it runs on any Linux.
bundle_settings = {
  'build_by_default': get_option('tests'),
  'include_directories': source_root,
  'override_options': ['b_sanitize=none', 'b_coverage=false', 'b_lto=false'],
}
bundle = [shared_library('adapter', 'adapter.c', kwargs: bundle_settings)]

# A colon is a list of no libraries.
foreach program, preload : {'backstay': 'libadapter.so', 'backstay-translator': ':'}
  bundle += executable(
    'start-' + program,
    'starter.c',
    '../agent/tracer/own_strings.c',
    '../arch' / host / 'starter.S',
    '../arch' / host / 'starter_call.S',
    c_args: [
      ['-DSTARTER_PROGRAM="@0@"'.format(program), '-DSTARTER_PRELOAD="@0@"'.format(preload)],
      [general_registers_only, '-fno-builtin', '-fno-stack-protector', '-U_FORTIFY_SOURCE'],
    ],
    link_args: ['-nostdlib', '-static-pie'],
    pie: true,
    kwargs: bundle_settings,
  )
endforeach
alias_target('bundle', bundle)
