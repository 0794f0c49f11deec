# Without ncurses, `view` and `top` only say that this build lacks them.
uses = [export, ncurses]
sources = files(
  'call_tree.c',
  'callers.c',
  'costs.c',
  'entry.c',
  'feed.c',
  'flame.c',
  'functions.c',
  'help.c',
  'job.c',
  'keys.c',
  'layout.c',
  'list.c',
  'listing.c',
  'live.c',
  'menu.c',
  'outline.c',
  'output.c',
  'paint.c',
  'scene.c',
  'search.c',
  'sheet.c',
  'short_name.c',
  'source.c',
  'terminal.c',
  'timeline.c',
  'trust.c',
  'viewer.c',
)
if not ncurses.found()
  sources = files('short_name.c')
endif
