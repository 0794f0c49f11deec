install_data(
  'backstay.bash',
  rename: 'backstay',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('_backstay', install_dir: get_option('datadir') / 'zsh/vendor-completions')

# The pages are made by running the program.
if not meson.is_cross_build()
  meson.add_install_script(
    find_program('python3'),
    files('../tools/manual_pages.py'),
    backstay,
    get_option('mandir') / 'man1',
  )
endif
