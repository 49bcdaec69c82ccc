common_lib = static_library(
  'common',
  'error.c',
  'escape.c',
  'interruptible.c',
  'quantity.c',
  'streams.c',
  'topology.c',
  'topology_host.c',
  dependencies: proto,
)
common = declare_dependency(link_with: common_lib, dependencies: proto)

subdir('x86')
