client_common_sources = files(
  'arena.c',
  'containers.c',
  'json.c',
  'memory.c',
  'private_file.c',
  'ranges.c',
  'scope.c',
  'sparse.c',
  'text.c',
)
client_common = declare_dependency(
  link_with: static_library('client_common', client_common_sources, dependencies: common),
  dependencies: common,
)
