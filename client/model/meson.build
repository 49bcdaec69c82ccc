model_sources = files(
  'access_line.c',
  'calls.c',
  'events.c',
  'findings/describe.c',
  'findings/findings.c',
  'findings/print.c',
  'heap/blocks.c',
  'heap/heap.c',
  'heap/sites.c',
  'heap/snapshot.c',
  'object_names.c',
  'objects.c',
  'places.c',
  'program.c',
  'successors.c',
)
model = declare_dependency(
  link_with: static_library('model', model_sources, dependencies: symbols),
  dependencies: symbols,
)
