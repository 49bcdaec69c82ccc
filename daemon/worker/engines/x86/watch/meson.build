worker_sources += files('candidate.c', 'hit.c', 'points.c', 'watch.c')
