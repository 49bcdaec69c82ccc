worker_sources += files(
  'cache.c',
  'direct_call.c',
  'memory.c',
  'native_code.c',
  'robust_word.c',
  'routines.c',
  'syscall_doorbell.c',
)
