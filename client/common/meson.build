client_common_sources = files(
  'heap/allocators.c',
  'heap/arena.c',
  'heap/bad_frees.c',
  'heap/blocks.c',
  'heap/code_roles.c',
  'heap/ledger.c',
  'heap/snapshot.c',
  'heap/story.c',
  'heap/story_text.c',
  'heap/usage.c',
  'line.c',
  'private_file.c',
)
client_common = declare_dependency(
  link_with: static_library('client_common', client_common_sources, dependencies: symbols),
  dependencies: symbols,
)
