launch_dependencies = [linux, profile]

launch = declare_dependency(
  dependencies: launch_dependencies,
  link_with: static_library(
    'launch',
    'attached.c',
    'control.c',
    'end_watch.c',
    'interrupts.c',
    'launch.c',
    'preload.c',
    'supervisor.c',
    c_args: '-DBACKSTAY_AGENT_FROM_BIN="../@0@"'.format(agent_dir),
    dependencies: launch_dependencies,
  ),
)
