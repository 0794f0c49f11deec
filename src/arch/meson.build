# What each struct arch is made of. The library and the agent compile only the host's.
arch_sources = {
  'aarch64': files(
    'aarch64/aarch64.c',
    'aarch64/core.c',
    'aarch64/relocation.c',
    'aarch64/stubs.c',
  ),
  's390x': files('s390x/core.c', 's390x/relocation.c', 's390x/s390x.c', 's390x/stubs.c'),
  'x86_64': files('x86_64/core.c', 'x86_64/plt.c', 'x86_64/relocation.c', 'x86_64/x86_64.c'),
}

# The agent's hooks run where floating-point and vector registers hold arguments.
general_registers_only = {
  'aarch64': '-mgeneral-regs-only',
  's390x': '-msoft-float',
  'x86_64': '-mgeneral-regs-only',
}[host]

arch = declare_dependency(
  dependencies: base,
  link_with: static_library(
    'arch',
    'arch.c',
    'perf_registers.c',
    'row.c',
    host / 'host.c',
    arch_sources['aarch64'],
    arch_sources['s390x'],
    arch_sources['x86_64'],
    dependencies: base,
  ),
)

# Debian has no Zydis for s390x.
zydis_users = files(
  'x86_64/branches.c',
  'x86_64/decoder.c',
  'x86_64/rewriter.c',
  'x86_64/shape.c',
  'x86_64/text.c',
)

decoders = declare_dependency(
  dependencies: [arch, libzydis],
  link_with: static_library(
    'decoders',
    'aarch64/arithmetic.c',
    'aarch64/decoder.c',
    'aarch64/memory.c',
    'aarch64/rewriter.c',
    'capstone.c',
    'decoder.c',
    'rewriter.c',
    's390x/decoder.c',
    's390x/forms.c',
    's390x/rewriter.c',
    's390x/text.c',
    libzydis.found() ? zydis_users : [],
    c_args: libzydis.found() ? '-DHAS_ZYDIS' : [],
    dependencies: [arch, capstone.partial_dependency(compile_args: true), libzydis],
  ),
)
