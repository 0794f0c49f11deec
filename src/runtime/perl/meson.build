interpreter_sources += files('calls.c', 'names.c', 'perl.c')
