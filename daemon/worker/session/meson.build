session_sources = files('list.c', 'worker.c')
