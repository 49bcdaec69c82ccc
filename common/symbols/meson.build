symbols_dependencies = [
  common,
  dependency('libdw'),
  dependency('libelf'),
  dependency('libunwind-generic'),
  dependency('libxxhash'),
  dependency('zlib'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  zydis,
]
symbols_lib = static_library(
  'symbols',
  'describe.c', 'elf_files.c', 'fields.c', 'frames.c', 'image.c', 'locate.c', 'lookup.c',
  'module_set.c', 'names.c', 'stubs.c', 'symbolizer.c', 'table.c', 'unwind.c',
  dependencies: symbols_dependencies,
)
symbols = declare_dependency(link_with: symbols_lib, dependencies: symbols_dependencies)
