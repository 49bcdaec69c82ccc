project(
  'tracerd', 'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTRACERD_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wformat=2',
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

cc = meson.get_compiler('c')
top = include_directories('.')

capstone = dependency('capstone', version: '>=4', include_type: 'system')
glib = dependency('glib-2.0', version: '>=2.72', include_type: 'system')
jansson = dependency('jansson')
math = cc.find_library('m')
threads = dependency('threads')
xxhash = dependency('libxxhash')
zstd = dependency('libzstd')
# Debian's Zydis has no pkg-config file.
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')

subdir('common')
subdir('proto')
subdir('common/proc')
subdir('common/x86')
subdir('daemon')
subdir('client')
subdir('man')
if get_option('tests')
  subdir('tests')
endif
