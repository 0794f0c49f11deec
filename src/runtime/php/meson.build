interpreter_sources += files('calls.c', 'php.c')
