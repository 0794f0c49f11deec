compiler_sources += files('hotspot.c')
