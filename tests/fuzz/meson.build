# NAME.c is a libFuzzer target, and seeds/NAME, if there is one, holds its first inputs.
fuzzers = {
  'options': [server],
  'ring': [proto],
  'wire': [server],
}

programs = []
foreach name, needs : fuzzers
  programs += executable('fuzz-' + name, name + '.c', link_args: '-fsanitize=fuzzer', dependencies: needs)
endforeach
alias_target('fuzzers', programs)
