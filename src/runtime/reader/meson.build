interpreter_sources += files('glimpser.c', 'peek.c', 'variable.c')
