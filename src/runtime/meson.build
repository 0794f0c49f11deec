# The agents compile the first of these once more, to run inside programs.
interpreter_sources = files('exports.c', 'interpreted.c')
compiler_sources = files('compiled.c')
foreach folder : ['reader', 'go', 'python', 'ruby', 'php', 'perl', 'lua', 'hotspot', 'v8']
  subdir(folder)
endforeach

uses = [infer, unwind]
sources = interpreter_sources + compiler_sources
