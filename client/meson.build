subdir('common')
subdir('attach')
subdir('report')

executable('trace-report', 'report/main.c', dependencies: report, install: true)
