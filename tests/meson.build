# Unit tests mirror src/. The tests that drive the whole program are in cli/, and pytest runs those.
cmocka = dependency('cmocka')
test_root = include_directories('.')

# Each is tests/NAME_test.c, with what it links.
unit_tests = {
  'base/containers': [base],
}

foreach name, needs : unit_tests
  program = executable(
    name.underscorify() + '_test',
    name + '_test.c',
    include_directories: test_root,
    dependencies: [cmocka, needs],
  )
  test(name, program, timeout: 300)
endforeach
