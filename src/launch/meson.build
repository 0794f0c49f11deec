agent_flag = '-DBACKSTAY_AGENT_FROM_BIN="../@0@"'.format(agent_dir)

uses = [declare_dependency(compile_args: agent_flag), linux, profile]
sources = files(
  'attached.c',
  'control.c',
  'doorbell.c',
  'interrupts.c',
  'launch.c',
  'preload.c',
  'supervisor.c',
)
