worker_sources += files(
  'block.c',
  'emitter.c',
  'encoding.c',
  'hooks.c',
  'prologue.c',
  'sequence.c',
  'syscall.c',
  'values.c',
)
