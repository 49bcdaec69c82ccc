cmocka = dependency('cmocka')
puppet = files('puppet.c')

glib_for_tsan = shared_module(
  'glib-for-tsan', 'glib_for_tsan.c',
  dependencies: [glib, cc.find_library('dl')],
  override_options: ['b_sanitize=none'],
)
add_test_setup(
  'races',
  env: {
    'G_SLICE': 'always-malloc',
    'LD_PRELOAD': glib_for_tsan.full_path(),
    'TSAN_OPTIONS': 'halt_on_error=1:ignore_noninstrumented_modules=1',
  },
  # The sanitizer of clang 14 cannot start among the wider random addresses of newer kernels.
  exe_wrapper: ['setarch', '--addr-no-randomize'],
  timeout_multiplier: 5,
)

# One folder for each part under test.
subdir('proto')
subdir('x86')
subdir('root')
subdir('host')
subdir('engines')
subdir('model')
subdir('common')
subdir('symbols')
subdir('report')

alias_target('threaded-tests', threaded + glib_for_tsan)
