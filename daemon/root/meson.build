root_needs = [
  daemon_common,
  dependency('inih'),
  dependency('libcap'),
  dependency('libseccomp'),
  dependency('libsystemd', version: '>=247'),
]

config_path = get_option('prefix') / get_option('sysconfdir') / 'tracerd.conf'
config_argument = '-DTRACERD_CONFIG="@0@"'.format(config_path)

root_lib = static_library(
  'root',
  'audit.c',
  'broker.c',
  'config.c',
  'connection.c',
  'ledger.c',
  'listener.c',
  'peer.c',
  'privilege.c',
  'ptracer.c',
  'requests.c',
  'sandbox.c',
  'server.c',
  'spawn.c',
  c_args: config_argument,
  dependencies: root_needs,
)
root = declare_dependency(link_with: root_lib, compile_args: config_argument, dependencies: root_needs)
