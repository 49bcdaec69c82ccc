server_needs = [
  common,
  dependency('inih'),
  dependency('libcap'),
  dependency('libseccomp'),
  dependency('libsystemd'),
]

config_path = get_option('prefix') / get_option('sysconfdir') / 'tracerd.conf'
config_argument = '-DTRACERD_CONFIG="@0@"'.format(config_path)

server_lib = static_library(
  'server',
  'audit.c',
  'broker.c',
  'channel.c',
  'clock.c',
  'config.c',
  'gate.c',
  'ledger.c',
  'link.c',
  'list.c',
  'listener.c',
  'monitor.c',
  'outbox.c',
  'peer.c',
  'perf_event.c',
  'pmu.c',
  'probe.c',
  'ptracer.c',
  'requests.c',
  'rights.c',
  'sandbox.c',
  'server.c',
  'session.c',
  'spawn.c',
  'status.c',
  'worker.c',
  c_args: config_argument,
  dependencies: server_needs,
)
server = declare_dependency(link_with: server_lib, compile_args: config_argument, dependencies: server_needs)
