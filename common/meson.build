common_lib = static_library(
  'common',
  'bpf.c',
  'error.c',
  'escape.c',
  'quantity.c',
  'streams.c',
  'syscalls.c',
  'topology.c',
  'topology_host.c',
  dependencies: proto,
)
common = declare_dependency(link_with: common_lib, dependencies: proto)

subdir('x86')
