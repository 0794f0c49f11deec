compiler_sources += files('v8.c')
