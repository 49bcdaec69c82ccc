model_sources = files(
  'access_line.c',
  'calls.c',
  'heap/bad_frees.c',
  'heap/blocks.c',
  'heap/ledger.c',
  'heap/sites.c',
  'heap/snapshot.c',
  'heap/story.c',
  'heap/story_text.c',
  'successors.c',
)
model = declare_dependency(
  link_with: static_library('model', model_sources, dependencies: symbols),
  dependencies: symbols,
)
