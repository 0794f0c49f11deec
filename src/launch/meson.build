agent_place = declare_dependency(compile_args: '-DBACKSTAY_AGENT_FROM_BIN="../@0@"'.format(agent_dir))

uses = [agent_place, linux, profile]
sources = files(
  'attached.c',
  'control.c',
  'interrupts.c',
  'launch.c',
  'preload.c',
  'supervisor.c',
)
