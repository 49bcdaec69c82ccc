common_lib = static_library(
  'common',
  'bpf.c',
  'error.c',
  'escape.c',
  'id_list.c',
  'lines.c',
  'quantity.c',
  'streams.c',
  'syscall_buffers.c',
  'syscalls.c',
  'topology.c',
  'topology_host.c',
  include_directories: top,
  dependencies: [glib, jansson],
)
helpers = declare_dependency(link_with: common_lib, include_directories: top, dependencies: [glib, jansson])
