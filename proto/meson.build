# The reader needs no GLib, which would abort its caller when memory runs out.
reader_needs = [xxhash, zstd]
proto_needs = [helpers, threads, reader_needs]

reader_sources = files(
  'block.c',
  'events.c',
  'format/block_bytes.c',
  'format/chunk.c',
  'read/context.c',
  'read/cursor.c',
  'read/decoder.c',
  'read/definitions.c',
  'read/extents.c',
  'read/input.c',
  'read/merge.c',
  'read/reader.c',
  'read/scan.c',
  'read/values.c',
)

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

reader_lib = static_library(
  'reader', reader_sources,
  include_directories: top,
  dependencies: reader_needs,
  c_args: '-fno-semantic-interposition',
  pic: true,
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

# pip compiles it by itself; see python/backend.py.
shared_module('python-rows', 'python/rows.c', dependencies: reader_needs, include_directories: top, link_with: reader_lib)
