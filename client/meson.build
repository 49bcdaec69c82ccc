subdir('attach')
subdir('report')
