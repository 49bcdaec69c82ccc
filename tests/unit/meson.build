cmocka = dependency('cmocka')

# One folder for each part under test.
subdir('x86')
