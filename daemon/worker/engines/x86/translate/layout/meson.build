worker_sources += files('assembler.c')
