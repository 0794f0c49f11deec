executable('walk', 'walk.c', dependencies: [record, libbackstay, dependency('libunwind')])
executable('descend', 'descend.c', include_directories: source_root)
executable('lookup', 'lookup.c', dependencies: repair)
executable('large_profile', 'large_profile.c', dependencies: profile)
