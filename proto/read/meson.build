# The reader needs no GLib, which would abort its caller when memory runs out.
reader_needs = [xxhash, zstd]

reader_sources = files(
  '../block.c',
  '../events.c',
  '../format/block_bytes.c',
  '../format/chunk.c',
  'context.c',
  'cursor.c',
  'decoder.c',
  'definitions.c',
  'extents.c',
  'input.c',
  'merge.c',
  'reader.c',
  'scan.c',
  'values.c',
)

reader_lib = static_library(
  'reader', reader_sources,
  include_directories: top,
  dependencies: reader_needs,
  c_args: '-fno-semantic-interposition',
  pic: true,
)
