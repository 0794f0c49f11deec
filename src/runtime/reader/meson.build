interpreter_sources += files('glimpser.c', 'peek.c')
