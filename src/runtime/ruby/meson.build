interpreter_sources += files('ruby.c')
