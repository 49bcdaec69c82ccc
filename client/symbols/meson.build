symbols_dependencies = [
  proc,
  client_common,
  dependency('libdw'),
  dependency('libelf'),
  dependency('libunwind-generic'),
  dependency('libxxhash'),
  dependency('zlib'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  zydis,
]
symbols_sources = files(
  'allocators.c',
  'code_roles.c',
  'describe.c',
  'elf_files.c',
  'fields.c',
  'frames.c',
  'image.c',
  'locate.c',
  'lookup.c',
  'module_set.c',
  'names.c',
  'symbolizer.c',
  'table.c',
  'x86/stubs.c',
  'x86/unwind.c',
)
symbols_lib = static_library('symbols', symbols_sources, dependencies: symbols_dependencies)
symbols = declare_dependency(link_with: symbols_lib, dependencies: symbols_dependencies)
