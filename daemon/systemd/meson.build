# All under the prefix: systemd looks in both /usr/lib and /usr/local/lib.
configure_file(
  input: 'tracerd.service.in',
  output: 'tracerd.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data('tracerd.socket', install_dir: 'lib/systemd/system')
install_data('tracerd.sysusers', rename: 'tracerd.conf', install_dir: 'lib/sysusers.d')
install_data('tracerd.conf', install_dir: get_option('datadir') / 'doc/tracerd/examples')
