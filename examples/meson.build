executable('wordfreq', 'wordfreq.c')
executable('crash_handler', 'crash_handler.c', dependencies: libbackstay, export_dynamic: true)
executable('tiny_profiler', 'tiny_profiler.c', dependencies: libbackstay, export_dynamic: true)
