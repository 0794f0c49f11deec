arch = declare_dependency(
  dependencies: base,
  link_with: static_library(
    'arch',
    'aarch64/aarch64.c',
    'aarch64/relocation.c',
    'aarch64/stubs.c',
    'arch.c',
    'row.c',
    's390x/relocation.c',
    's390x/s390x.c',
    's390x/stubs.c',
    'x86_64/plt.c',
    'x86_64/relocation.c',
    'x86_64/x86_64.c',
    host_machine.cpu_family() / 'host.c',
    dependencies: base,
  ),
)

decoders = declare_dependency(
  dependencies: [arch, libzydis],
  link_with: static_library(
    'decoders',
    'decoder.c',
    'rewriter.c',
    'x86_64/decoder.c',
    'x86_64/rewriter.c',
    'x86_64/shape.c',
    'x86_64/text.c',
    dependencies: [arch, libzydis],
  ),
)
