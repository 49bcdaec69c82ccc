subdir('common')
subdir('target')
subdir('engines')
subdir('worker')
subdir('root')
subdir('systemd')

server = declare_dependency(dependencies: [root, worker_host])

tracerd = executable(
  'tracerd',
  'root/main.c',
  session_sources,
  target_sources,
  engine_sources,
  dependencies: [server, x86],
  install: true,
)
