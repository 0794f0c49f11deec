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

export = declare_dependency(
  dependencies: analysis,
  link_with: static_library(
    'export',
    'callgrind.c',
    'chrome.c',
    'columns.c',
    'export.c',
    'folded.c',
    'html.c',
    'json.c',
    'overview.c',
    'report.c',
    'report_figures.c',
    'report_json.c',
    'report_text.c',
    'svg.c',
    'table.c',
    page,
    dependencies: [analysis, jansson],
  ),
)
