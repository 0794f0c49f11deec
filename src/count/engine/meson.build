# It runs with the counted program's vector registers and thread pointer, so it uses neither.
translator_sources = {
  'x86_64': files(
    '../../arch/x86_64/translator/cpu_model.c',
    '../../arch/x86_64/translator/decode.c',
    '../../arch/x86_64/translator/emit.c',
    '../../arch/x86_64/translator/signal.c',
    '../../arch/x86_64/translator/switch.S',
    '../../arch/x86_64/translator/templates.S',
    '../../arch/x86_64/translator/thread.c',
  ),
}

if host in translator_sources
  executable(
    'backstay-translator',
    'cache.c',
    'connection.c',
    'contexts.c',
    'disguise.c',
    'dispatcher.c',
    'exe_link.c',
    'exec.c',
    'executable.c',
    'frames.c',
    'loader.c',
    'main.c',
    'memory.c',
    'own.c',
    'regions.c',
    'requests.c',
    'signals.c',
    'simulator.c',
    'stretches.c',
    'system_calls.c',
    'threads.c',
    'translator.c',
    '../../agent/tracer/own_strings.c',
    '../../base/map.c',
    translator_sources[host],
    c_args: [
      [general_registers_only, '-fno-builtin', '-fno-stack-protector', '-fcf-protection=none'],
      '-U_FORTIFY_SOURCE',
    ],
    dependencies: libzydis,
    gnu_symbol_visibility: 'hidden',
    include_directories: source_root,
    link_args: '-Wl,-z,now',
    override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2'],
    pie: true,
    install: true,
    install_dir: agent_dir,
  )
endif
