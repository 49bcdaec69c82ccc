subdir('perf')
subdir('x86')
