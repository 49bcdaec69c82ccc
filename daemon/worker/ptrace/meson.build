subdir('calls')
subdir('control')
subdir('state')
subdir('x86')
