client_common_sources = files('arena.c', 'memory.c', 'private_file.c', 'sparse.c')
client_common = declare_dependency(
  link_with: static_library('client_common', client_common_sources, dependencies: common),
  dependencies: common,
)
