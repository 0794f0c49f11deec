unwind = declare_dependency(
  dependencies: arch,
  link_with: static_library(
    'unwind',
    'expression.c',
    'operation.c',
    'rule_cache.c',
    'step.c',
    'walk.c',
    dependencies: arch,
  ),
)
