host_lib = static_library(
  'host',
  'clock.c',
  'gate.c',
  'link.c',
  'monitor.c',
  'outbox.c',
  dependencies: daemon_common,
)
worker_host = declare_dependency(link_with: host_lib, dependencies: daemon_common)
