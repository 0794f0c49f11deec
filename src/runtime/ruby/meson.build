interpreter_sources += files('calls.c', 'lines.c', 'names.c', 'objects.c', 'ruby.c')
