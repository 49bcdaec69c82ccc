# ctypes loads it, so it needs no headers of Python's and suits every version.
package = get_option('wheel') ? import('python').find_installation(pure: false) : disabler()

shared_module(
  '_rows', 'rows.c',
  name_prefix: '',
  include_directories: top,
  link_whole: reader_lib,
  dependencies: reader_needs,
  link_args: '-Wl,-Bsymbolic',
  install: get_option('wheel'),
  install_dir: get_option('wheel') ? package.get_install_dir() / 'tracerd' : '',
)
package.install_sources(
  'tracerd/__init__.py',
  'tracerd/_library.py',
  'tracerd/_names.py',
  'tracerd/_trace.py',
  'tracerd/_types.py',
  'tracerd/py.typed',
  subdir: 'tracerd',
)
