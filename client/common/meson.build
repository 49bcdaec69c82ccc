client_common = declare_dependency(
  link_with: static_library('client_common', 'line.c', dependencies: symbols),
  dependencies: symbols,
)
