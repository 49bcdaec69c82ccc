subdir('target')
subdir('engines')
subdir('server')
subdir('systemd')

if engine_sources.length() > 0
  tracerd = executable(
    'tracerd',
    'server/main.c',
    target_sources,
    engine_sources,
    dependencies: [server, x86],
    install: true,
  )
endif
