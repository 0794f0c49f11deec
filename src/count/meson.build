subdir('engine')

uses = [launch, log]
sources = files(
  'channel.c',
  'collector.c',
  'count.c',
  'events.c',
  'functions.c',
  'notes.c',
  'places.c',
  'tree.c',
)
