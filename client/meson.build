subdir('common')
subdir('attach')
subdir('report')

executable('trace-attach', 'attach/main.c', dependencies: attach, install: true)
executable('trace-report', 'report/main.c', dependencies: report, install: true)
