interpreter_sources += files('bytecode.c', 'calls.c', 'lua.c', 'names.c', 'states.c')
