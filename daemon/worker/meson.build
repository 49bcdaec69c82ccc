subdir('host')

worker_sources = []
subdir('ptrace')
subdir('record')
subdir('observers')
subdir('engines')
subdir('session')
