unwind = declare_dependency(
  dependencies: arch,
  link_with: static_library(
    'unwind',
    'expression.c',
    'operation.c',
    'step.c',
    dependencies: arch,
  ),
)
