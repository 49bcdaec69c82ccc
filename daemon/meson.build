subdir('target')
subdir('engines')
subdir('server')
