interpreter_sources += files('spans.c', 'thread.c')
