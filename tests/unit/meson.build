cmocka = dependency('cmocka')
puppet = files('puppet.c')

# One folder for each part under test.
subdir('proto')
subdir('x86')
subdir('root')
subdir('host')
subdir('engines')
subdir('model')
subdir('common')
subdir('symbols')
subdir('report')
