interpreter_sources += files('php.c')
