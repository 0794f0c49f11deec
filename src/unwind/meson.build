unwind_sources = files('ending.c', 'expression.c', 'operation.c', 'rule_cache.c', 'step.c', 'walk.c')

uses = [arch]
sources = unwind_sources
