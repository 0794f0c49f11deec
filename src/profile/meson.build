profile = declare_dependency(
  dependencies: [base, libzstd],
  link_with: static_library(
    'profile',
    'profile.c',
    'reader.c',
    'successions.c',
    'writer.c',
    dependencies: [base, libzstd],
  ),
)
