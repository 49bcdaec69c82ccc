bash_directory = get_option('datadir') / 'bash-completion/completions'
# Debian's zsh looks for packages' functions here, and for site-functions only under /usr/local.
is_debian_package = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
zsh_directory = get_option('datadir') / 'zsh' / (is_debian_package ? 'vendor-completions' : 'site-functions')

install_data('tracerd.bash', rename: 'tracerd', install_dir: bash_directory, install_mode: 'rw-r--r--')
foreach program : ['trace-attach', 'trace-report']
  install_symlink(program, pointing_to: 'tracerd', install_dir: bash_directory)
endforeach
install_data('tracerd.zsh', rename: '_tracerd', install_dir: zsh_directory, install_mode: 'rw-r--r--')
