agent_dir = get_option('libdir') / 'backstay'

subdir('base')
subdir('arch')

# From the bottom up: see docs/internals/architecture.md. Each folder sets `uses` and `sources`, and becomes a
# static library, with a dependency of the folder's name.
layers = ['unwind', 'cfi', 'infer', 'binary', 'repair', 'profile', 'linux', 'runtime', 'target',
          'log', 'launch', 'sample', 'record', 'trace', 'count', 'import', 'analysis', 'export',
          'push', 'snapshot', 'view']
foreach layer : layers
  subdir(layer)
  archive = static_library(layer, sources, dependencies: uses)
  set_variable(layer, declare_dependency(dependencies: uses, link_with: archive))
endforeach

if has_agents
  subdir('lib')
  subdir('agent')
endif
if host in ['aarch64', 'x86_64']
  subdir('bundle')
endif
subdir('cli')
