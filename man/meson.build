scdoc = find_program('scdoc')

pages = [
  'trace-attach.1',
  'trace-report-dump.1',
  'trace-report-export.1',
  'trace-report-heap.1',
  'trace-report-hot.1',
  'trace-report.1',
  'trace-report-cache.1',
  'trace-report-html.1',
  'trace-report-numa.1',
  'trace-report-reuse.1',
  'trace-report-sharing.1',
  'trace-report-summary.1',
  'tracerd-accesses.7',
  'tracerd-bursts.7',
  'tracerd-install.7',
  'tracerd-internals.7',
  'tracerd-objects.7',
  'tracerd-performance.7',
  'tracerd-python.3',
  'tracerd-reader.3',
  'tracerd-sampling.7',
  'tracerd-symbols.7',
  'tracerd-topology.5',
  'tracerd-trace.5',
  'tracerd-tutorial.7',
  'tracerd.8',
  'tracerd.conf.5',
]

foreach page : pages
  custom_target(
    page,
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
