# Unit tests mirror src/. The tests that drive the whole program are in cli/, and pytest runs those.
cmocka = dependency('cmocka')
test_root = include_directories('.')

stepper = declare_dependency(
  include_directories: test_root,
  dependencies: arch,
  link_with: static_library(
    'stepper',
    'support/stepper.c',
    build_by_default: false,
    include_directories: test_root,
    dependencies: arch,
  ),
)

# Each is tests/NAME_test.c, with what it links.
unit_tests = {
  'analysis/trust/caveats': [analysis, record],
  'analysis/words/figures': [analysis],
  'analysis/trust/trust': [analysis],
  'arch/x86_64_decoder': [binary],
  'base/containers': [base],
  'binary/demangle': [binary],
  'binary/jit_dump': [binary],
  'binary/symbols': [binary],
  'export/columns': [export],
  'infer/bad_code': [binary],
  'infer/forward': [binary],
  'infer/locality': [binary],
  'infer/reference_search': [binary],
  'unwind/expression': [unwind],
  'unwind/walk': [unwind],
  'cfi/libdw': [binary],
  'cfi/overlay': [cfi],
  'cfi/packed': [cfi],
  'cfi/reader': [cfi],
  'cfi/sframe': [cfi],
  'profile/file': [profile],
  'runtime/glimpser': [record],
  'runtime/peek': [record],
  'target/address_space': [record],
  'sample/hold/pace': [record],
  'sample/hold/plan': [record],
  'sample/hold/proof': [record],
  'sample/signal/mail_reader': [record],
  'sample/perf/record': [record],
  'target/tasks': [record],
  'cfi/writer': [binary],
  'record/holding': [record],
  'record/wall': [record],
}

# An emulator would spend minutes on these, which take whole libraries apart or decode x86-64; and
# it cannot read a process's memory.
native_only = ['arch/x86_64_decoder', 'cfi/libdw', 'infer/bad_code', 'infer/locality',
               'infer/reference_search', 'record/holding']

foreach name, needs : unit_tests
  if meson.is_cross_build() and name in native_only
    continue
  endif
  program = executable(
    name.underscorify() + '_test',
    name + '_test.c',
    include_directories: test_root,
    dependencies: [cmocka, needs],
  )
  test(name, program, timeout: 300)
endforeach

if meson.is_cross_build()
  subdir_done()
endif

# Prints names for cli/names/symbols_test.py, which compares them with those of other tools.
executable('locate', 'binary/locate.c', dependencies: binary)

# For cli/record/single_step_test.py.
executable('step_and_unwind', 'target/step_and_unwind.c', dependencies: [record, stepper])

# For cli/runtimes/python_test.py.
executable('step_and_glimpse', 'runtime/step_and_glimpse.c', dependencies: [record, stepper])
executable('python_offsets', 'runtime/python_offsets.c', dependencies: record)
executable('python_lines', 'runtime/python_lines.c', dependencies: record)

# For cli/cfi/inference_test.py.
executable('agreement', 'infer/agreement.c', include_directories: test_root, dependencies: binary)
executable('step_and_infer', 'infer/step_and_infer.c', dependencies: [record, stepper])

# For cli/cfi/pack_test.py, and for checking whole systems by hand.
executable('lossless', 'cfi/lossless.c', dependencies: repair)

subdir('fuzz')
