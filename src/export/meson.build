jansson = dependency('jansson')

page = custom_target(
  input: meson.project_source_root() / 'web/page.html',
  output: 'page.c',
  depfile: 'page.d',
  command: [
    find_program('python3'),
    files(meson.project_source_root() / 'tools/embed_page.py'),
    '@INPUT@',
    '@OUTPUT@',
    '@DEPFILE@',
  ],
)

uses = [analysis, jansson, libdeflate, pprof_messages]
sources = files(
  'columns.c',
  'export.c',
  'flame.c',
  'json.c',
  'overview.c',
  'usage.c',
  'diff/diff.c',
  'diff/diff_gate.c',
  'diff/diff_json.c',
  'diff/diff_svg.c',
  'diff/diff_text.c',
  'diff/diff_words.c',
  'formats/callgrind.c',
  'formats/chrome.c',
  'formats/firefox.c',
  'formats/folded.c',
  'formats/html.c',
  'formats/page_code.c',
  'formats/page_stacks.c',
  'formats/pprof.c',
  'formats/speedscope.c',
  'formats/stack_table.c',
  'formats/svg.c',
  'formats/tracks.c',
  'report/annotate_json.c',
  'report/annotate_text.c',
  'report/call_times.c',
  'report/prose.c',
  'report/report.c',
  'report/report_json.c',
  'report/report_processes.c',
  'report/report_text.c',
  'report/table.c',
)
sources += [page]
