proto_needs = [helpers, threads, reader_needs]

proto_sources = files(
  'messages.c',
  'request.c',
  'schema.c',
  'wire.c',
  'write/compressor.c',
  'write/dictionary.c',
  'write/draft.c',
  'write/encoder.c',
  'write/file.c',
  'write/misses_avx2.c',
  'write/output.c',
  'write/queue.c',
  'write/slice.c',
  'write/slice_avx2.c',
  'write/stream.c',
  'write/writer.c',
)

proto_lib = static_library('proto', proto_sources, include_directories: top, dependencies: proto_needs)
proto = declare_dependency(
  link_with: [proto_lib, reader_lib],
  include_directories: top,
  dependencies: proto_needs,
)
common = declare_dependency(dependencies: [proto, helpers])

libtracerd = shared_library(
  'tracerd',
  link_whole: reader_lib,
  dependencies: reader_needs,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libtracerd.map',
  link_depends: 'libtracerd.map',
  version: '1.0.0',
  install: true,
)
install_headers('tracerd.h')
import('pkgconfig').generate(libtracerd, description: 'Reads the memory traces of tracerd')
