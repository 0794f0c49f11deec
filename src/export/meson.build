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
  'annotate_json.c',
  'annotate_text.c',
  'call_times.c',
  'callgrind.c',
  'chrome.c',
  'columns.c',
  'diff.c',
  'diff_gate.c',
  'diff_json.c',
  'diff_svg.c',
  'diff_text.c',
  'diff_words.c',
  'export.c',
  'firefox.c',
  'flame.c',
  'folded.c',
  'html.c',
  'json.c',
  'overview.c',
  'page_code.c',
  'page_stacks.c',
  'pprof.c',
  'prose.c',
  'report.c',
  'report_json.c',
  'report_processes.c',
  'report_text.c',
  'speedscope.c',
  'stack_table.c',
  'svg.c',
  'table.c',
  'tracks.c',
  'usage.c',
)
sources += [page]
