repair_dependencies = [binary, dependency('jansson'), threads]

repair = declare_dependency(
  dependencies: repair_dependencies,
  link_with: static_library(
    'repair',
    'batch.c',
    'check.c',
    'check_output.c',
    'destination.c',
    'finding_text.c',
    'fix.c',
    'frame_graft.c',
    'header_room.c',
    'known.c',
    'listing.c',
    'lookup.c',
    'pack.c',
    'subject.c',
    'suggest.c',
    dependencies: repair_dependencies,
  ),
)
