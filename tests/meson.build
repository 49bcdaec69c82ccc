subdir('unit')
subdir('fuzz')
subdir('targets')
