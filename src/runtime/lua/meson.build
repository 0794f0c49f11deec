interpreter_sources += files('lua.c')
