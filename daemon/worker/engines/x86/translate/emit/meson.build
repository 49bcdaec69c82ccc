worker_sources += files(
  'block.c',
  'body.c',
  'emitter.c',
  'encoding.c',
  'hooks.c',
  'loop.c',
  'prologue.c',
  'sequence.c',
  'strings.c',
  'syscall.c',
  'trail.c',
  'values.c',
)
