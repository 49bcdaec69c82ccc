proto_needs = [glib, jansson, threads, zstd]

proto_sources = files(
  'block.c',
  'request.c',
  'wire.c',
)

proto_lib = static_library('proto', proto_sources, include_directories: top, dependencies: proto_needs)
proto = declare_dependency(link_with: proto_lib, include_directories: top, dependencies: proto_needs)
