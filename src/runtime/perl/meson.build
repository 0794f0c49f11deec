interpreter_sources += files('perl.c')
