uses = [unwind]
sources = files(
  'directive.c',
  'effort.c',
  'entry.c',
  'extent.c',
  'overlay.c',
  'packed.c',
  'packed_writer.c',
  'plan.c',
  'program.c',
  'row_policy.c',
  'row_text.c',
  'sframe.c',
  'sframe_estimate.c',
  'table.c',
  'writer.c',
)
