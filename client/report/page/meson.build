page = custom_target(
  output: 'page.c',
  input: [
    'page.html',
    'page.css',
    'charts.js',
    'elements.js',
    'explore.js',
    'grid.js',
    'maps.js',
    'page.js',
    'phases.js',
    'source.js',
    'tables.js',
    'zoom.js',
    get_option('chart_js'),
  ],
  command: [find_program('python3'), files('embed.py'), '@INPUT@'],
  capture: true,
)

report_sources += [files('address_map.c', 'excerpts.c', 'html.c'), page]
