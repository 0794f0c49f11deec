executable('wordfreq', 'wordfreq.c')
executable('shop', 'shop.c', dependencies: dependency('threads'))
executable('deadlock', 'deadlock.c', dependencies: dependency('threads'))
executable('big_frame', 'big_frame.c')
if has_agents
  executable('crash_handler', 'crash_handler.c', dependencies: libbackstay, export_dynamic: true)
  executable('tiny_profiler', 'tiny_profiler.c', dependencies: libbackstay, export_dynamic: true)
endif
