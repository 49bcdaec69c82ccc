# NAME.c is a libFuzzer target, and seeds/NAME, if there is one, holds its first inputs.
fuzzers = {
  'options': [server],
  'ring': [proto],
  'reader': [proto],
  'wire': [server],
}

# Without libFuzzer they are still compiled, so that they keep up and the linter knows their flags.
programs = []
foreach name, needs : fuzzers
  programs += build_target(
    'fuzz-' + name,
    name + '.c',
    target_type: get_option('fuzz') ? 'executable' : 'static_library',
    link_args: '-fsanitize=fuzzer',
    dependencies: needs,
  )
endforeach
alias_target('fuzzers', programs)
