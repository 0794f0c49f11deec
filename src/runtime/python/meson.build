interpreter_sources += files('python.c')
