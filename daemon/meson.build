subdir('target')
subdir('engines')
subdir('server')
subdir('systemd')

tracerd = executable(
  'tracerd',
  'server/main.c',
  target_sources,
  engine_sources,
  dependencies: [server, x86],
  install: true,
)
