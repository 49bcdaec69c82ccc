proc_lib = static_library(
  'proc',
  'maps.c',
  'status.c',
  dependencies: common,
)
proc = declare_dependency(link_with: proc_lib, dependencies: common)
