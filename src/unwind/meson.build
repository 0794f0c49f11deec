unwind_sources = files('ending.c', 'expression.c', 'operation.c', 'rule_cache.c', 'step.c', 'walk.c')

unwind = declare_dependency(
  dependencies: arch,
  link_with: static_library('unwind', unwind_sources, dependencies: arch),
)
