worker_sources += files(
  'attach.c',
  'children.c',
  'core_dump.c',
  'newborns.c',
  'release.c',
  'resume.c',
  'run.c',
  'spaces.c',
  'stops.c',
  'tasks.c',
  'tree.c',
  'wait.c',
)
