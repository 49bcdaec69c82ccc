# How a target is built. All but `dynamic` and `openmp` run at their link-time addresses.
# Stepping is slow, so a target takes the kind with the least start-up that will do.
kinds = {
  # No libc: the program defines _start.
  'bare': {
    'compile': ['-ffreestanding', '-fno-stack-protector', '-fno-pie'],
    'link': ['-static', '-nostdlib', '-no-pie'],
  },
  'static': {'compile': ['-pthread', '-fno-pie'], 'link': ['-static', '-pthread', '-no-pie']},
  'dynamic': {'compile': ['-pthread'], 'link': ['-pthread', '-lm']},
  'openmp': {'compile': ['-fopenmp'], 'link': ['-fopenmp', '-lm']},
}

# Source, kind, then any compiler flags. The program is named after its source.
targets = [
]

foreach target : targets
  flags = []
  foreach i : range(2, target.length())
    flags += target[i]
  endforeach
  executable(
    target[0].split('.')[0],
    target[0],
    c_args: kinds[target[1]]['compile'] + flags,
    link_args: kinds[target[1]]['link'],
    override_options: ['b_sanitize=none', 'optimization=2'],
  )
endforeach
