subdir('common')
subdir('symbols')
subdir('model')
subdir('attach')
subdir('report')
subdir('completion')

executable('trace-attach', 'attach/main.c', dependencies: attach, install: true)
executable('trace-report', 'report/main.c', dependencies: report, install: true)
