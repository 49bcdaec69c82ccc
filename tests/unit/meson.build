cmocka = dependency('cmocka')

# One folder for each part under test.
subdir('proto')
subdir('x86')
subdir('server')
subdir('perf')
subdir('model')
subdir('common')
subdir('symbols')
subdir('report')
