objcopy = find_program('objcopy')
as_shipped = ['b_sanitize=none', 'optimization=2', 'debug=true']
at_fixed_address = ['-Wl,-Ttext-segment=0x30000000', '-Wl,-z,noseparate-code']

# Name, compiler flags, linker flags. The tests need types, whatever level the build asks for.
subjects = []
foreach build : [
  ['subject', [], ['-Wl,--build-id']],
  ['subject-dwarf3', ['-gdwarf-3'], ['-Wl,--build-id=none', '-gz']],
  ['subject-fixed', [], at_fixed_address],
  ['subject-other', ['-DOUTER=other'], at_fixed_address],
]
  subjects += shared_module(
    build[0], 'subject.c', 'twin.c',
    name_prefix: '', c_args: ['-g2', build[1]], link_args: build[2], override_options: as_shipped,
  )
endforeach
subject_debug = custom_target(
  input: subjects[0], output: 'subject.debug', build_by_default: true,
  command: [objcopy, '--only-keep-debug', '@INPUT@', '@OUTPUT@'],
)
subjects += custom_target(
  input: [subjects[0], subject_debug], output: 'subject-stripped.so', build_by_default: true,
  command: [objcopy, '--strip-all', '--add-gnu-debuglink', '@INPUT1@', '@INPUT0@', '@OUTPUT@'],
)
foreach build : [['stepped', []], ['stepped-static', ['-static', '-Wl,--no-eh-frame-hdr']]]
  subjects += executable(
    build[0], 'stepped.c',
    c_args: '-fomit-frame-pointer', link_args: build[1], override_options: as_shipped,
  )
endforeach

symbols_test_support = static_library('symbols-test-support', 'support.c', dependencies: [symbols, cmocka])
foreach name : ['addresses', 'files', 'names', 'unwind']
  program = executable(
    'test-symbols-' + name, name + '.c',
    link_with: symbols_test_support,
    dependencies: [symbols, cmocka],
  )
  test(
    'symbols-' + name, program,
    env: {'SUBJECTS': meson.current_build_dir(), 'SUBJECT_SOURCES': meson.current_source_dir()},
    depends: subjects, suite: 'symbols', timeout: 120,
  )
endforeach
