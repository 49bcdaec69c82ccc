proc_lib = static_library(
  'proc',
  'status.c',
  dependencies: common,
)
proc = declare_dependency(link_with: proc_lib, dependencies: common)
