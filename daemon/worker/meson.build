subdir('host')
subdir('session')
