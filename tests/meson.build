subdir('unit')
subdir('targets')
