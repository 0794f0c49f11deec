executable('walk', 'walk.c', dependencies: [record, dependency('libunwind')])
executable('descend', 'descend.c')
