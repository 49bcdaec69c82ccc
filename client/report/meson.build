# Each subcommand's name and folder, in the order of --help. The folder defines NAME_analysis.
subcommands = [
  ['summary', 'analyses/summary'],
  ['diff', 'analyses/diff'],
  ['phases', 'analyses/phases'],
  ['counts', 'analyses/counts'],
  ['dump', 'analyses/dump'],
  ['check', 'analyses/check'],
  ['hot', 'analyses/hot'],
  ['heap', 'analyses/heap'],
  ['address', 'analyses/address'],
  ['export', 'exports'],
  ['simpoints', 'exports/simpoints'],
  ['bbv', 'analyses/bbv'],
  ['cache', 'analyses/cache'],
  ['reuse', 'analyses/reuse'],
  ['sharing', 'analyses/sharing'],
  ['numa', 'analyses/numa'],
  ['html', 'page'],
  ['cut', 'analyses/cut'],
  ['names', 'analyses/names'],
]

report_sources = files('merge.c', 'subcommands.c')
subcommand_list = ''
subdir('framework')
subdir('analyses/locality')
foreach subcommand : subcommands
  subcommand_list += ' X(@0@)'.format(subcommand[0])
  subdir(subcommand[1])
endforeach
configure_file(output: 'subcommand_list.h', configuration: {'SUBCOMMANDS(X)': subcommand_list})

report_needs = [model, x86, math, dependency('hwloc'), dependency('libarchive')]
report_lib = static_library('report', report_sources, dependencies: report_needs)
report = declare_dependency(link_with: report_lib, dependencies: report_needs)
