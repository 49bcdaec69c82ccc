# How a target is built. All but `dynamic` and `openmp` run at their link-time addresses.
# Stepping is slow, so a target takes the kind with the least start-up that will do.
kinds = {
  # No libc: the program defines _start.
  'bare': {
    'compile': ['-ffreestanding', '-fno-stack-protector', '-fno-pie'],
    'link': ['-static', '-nostdlib'],
  },
  'bare32': {
    'compile': ['-m32', '-ffreestanding', '-fno-pie'],
    'link': ['-m32', '-static', '-nostdlib'],
  },
  'static': {'compile': ['-pthread', '-fno-pie'], 'link': ['-static', '-pthread']},
  'dynamic': {'compile': ['-pthread'], 'link': ['-pthread', '-lm']},
  'openmp': {'compile': ['-fopenmp'], 'link': ['-fopenmp', '-lm']},
  # libgomp calls dlopen only for offloading, and linking it in statically draws a warning.
  'static-openmp': {
    'compile': ['-fopenmp', '-fno-pie'],
    'link': ['-static', '-fopenmp', '-Wl,--wrap=dlopen,--defsym=__wrap_dlopen=abort'],
  },
}
# LLVM's runtime comes in two libraries, and neither is static.
if cc.get_id() == 'clang'
  kinds += {
    'openmp': {'compile': ['-fopenmp'], 'link': ['-fopenmp', '-lomptarget', '-lm']},
    'static-openmp': {'compile': ['-fopenmp', '-fno-pie'], 'link': ['-fopenmp', '-no-pie']},
  }
endif

# Source, kind, then any compiler flags. The program is named after its source.
targets = [
  ['access_patterns.c', 'static', '-g'],
  ['awkward_host.c', 'static'],
  ['bare_stepper.c', 'static'],
  ['between_bursts.c', 'static', '-g'],
  ['busy_counter.c', 'static'],
  ['call_on_cue.c', 'static'],
  ['call_paths.c', 'dynamic', '-g', '-fno-optimize-sibling-calls'],
  ['canary_calls.c', 'static'],
  ['changing_code.c', 'static'],
  ['child_processes.c', 'static'],
  ['compat_pause.c', 'bare32'],
  ['contained_job.c', 'dynamic', '-g'],
  ['contended_counters.c', 'static'],
  ['counted_loop.c', 'bare'],
  ['crash_among_threads.c', 'static'],
  ['crashes.c', 'dynamic', '-g', '-fno-optimize-sibling-calls'],
  ['crowd.c', 'static'],
  ['fault_context.c', 'static'],
  ['faulting_accesses.c', 'static', '-g'],
  ['first_touch.c', 'static-openmp'],
  ['function_calls.c', 'static'],
  ['hand_offs.c', 'static'],
  ['heap_misuse.c', 'dynamic', '-g', '-fno-optimize-sibling-calls'],
  ['hot_loops.c', 'static'],
  ['in_container.c', 'static'],
  ['kernel_features.c', 'static'],
  ['kernels.c', 'openmp'],
  ['killed_creators.c', 'static'],
  ['large_heap.c', 'dynamic', '-g'],
  ['long_rep.c', 'static'],
  ['malloc_loop.c', 'dynamic'],
  ['many_lines.c', 'static'],
  ['masked_wait.c', 'static'],
  ['moving_pages.c', 'static'],
  ['named_writes.c', 'static', '-g'],
  ['obedient.c', 'static'],
  ['offload_blocks.c', 'dynamic', '-g', '-fno-optimize-sibling-calls'],
  ['omp_blocks.c', 'openmp', '-g'],
  ['own_account.c', 'bare'],
  ['own_traps.c', 'static'],
  ['own_rseq_area.c', 'static'],
  ['pagerank.c', 'openmp', '-mavx2'],
  ['pause_meter.c', 'static'],
  ['per_cpu_counters.c', 'static'],
  ['plugin_host.c', 'dynamic'],
  ['process_tree.c', 'dynamic', '-g'],
  ['quick_calls.c', 'static'],
  ['racing_values.c', 'static'],
  ['rare_habits.c', 'static'],
  ['sampled_loops.c', 'static', '-g'],
  ['shared_lines.c', 'dynamic', '-g'],
  ['sharing_patterns.c', 'dynamic'],
  ['signal_handlers.c', 'static'],
  ['stated_avx2.c', 'static'],
  ['stated_avx512.c', 'static'],
  ['stated_scalars.c', 'static'],
  ['slow_load.c', 'static'],
  ['stencil.c', 'openmp'],
  ['surroundings.c', 'static'],
  ['survivor.c', 'static'],
  ['thread_lives.c', 'static'],
  ['timed_units.c', 'dynamic'],
  ['two_phases.c', 'dynamic', '-g'],
  ['twins.c', 'dynamic', '-g', '-mavx2'],
  ['under_filter.c', 'static'],
  ['under_limits.c', 'static'],
  ['valgrind_twin.c', 'bare'],
  ['waits.c', 'dynamic', '-g'],
  ['watched_data.c', 'dynamic', '-g'],
  ['woken_calls.c', 'static'],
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

foreach name : ['allocators', 'corruption', 'gpu', 'handlers', 'kernel_buffers', 'leaks', 'paths', 'strings', 'unwritten']
  executable(
    'debugging_' + name,
    'debugging' / name + '.c',
    c_args: kinds['dynamic']['compile'] + ['-g', '-fno-builtin', '-fno-optimize-sibling-calls', '-U_FORTIFY_SOURCE'],
    link_args: kinds['dynamic']['link'],
    override_options: ['b_sanitize=none', 'optimization=2'],
  )
endforeach

blocked_calls = []
foreach name : ['async', 'busy', 'call', 'channels', 'ipc', 'main', 'peer', 'transfers', 'waits']
  blocked_calls += 'blocking' / name + '.c'
endforeach
executable(
  'blocked_calls',
  blocked_calls,
  c_args: kinds['static']['compile'],
  link_args: kinds['static']['link'],
  override_options: ['b_sanitize=none', 'optimization=2'],
)

executable(
  'c_workers',
  'workers/workers.c',
  c_args: kinds['dynamic']['compile'],
  link_args: kinds['dynamic']['link'],
  override_options: ['b_sanitize=none', 'optimization=2'],
)

executable(
  'per_cpu_counters_by_pointer',
  'per_cpu_counters.c',
  c_args: kinds['static']['compile'] + '-DTHROUGH_POINTER',
  link_args: kinds['static']['link'],
  override_options: ['b_sanitize=none', 'optimization=2'],
)

executable(
  'crowd_dynamic',
  'crowd.c',
  c_args: kinds['dynamic']['compile'],
  link_args: kinds['dynamic']['link'],
  override_options: ['b_sanitize=none', 'optimization=2'],
)

foreach name, slot : {'first': 1, 'other': 2}
  shared_module(
    'plugin_' + name,
    'plugin.c',
    c_args: ['-DNAME=mark_' + name, '-DSLOT=@0@'.format(slot)],
    name_prefix: '',
    override_options: ['b_sanitize=none', 'optimization=2'],
  )
endforeach

shared_module(
  'old_kernel',
  'old_kernel.c',
  name_prefix: '',
  override_options: ['b_sanitize=none', 'optimization=2'],
)

shared_module(
  'quota',
  'quota.c',
  name_prefix: '',
  override_options: ['b_sanitize=none', 'optimization=2'],
)

foreach name : ['first', 'other']
  shared_module(
    'counting_' + name,
    'counting_plugin.c',
    c_args: ['-DNAME=count_' + name, '-DCOUNTER=' + name + '_counter', '-g'],
    name_prefix: '',
    override_options: ['b_sanitize=none', 'optimization=2'],
  )
endforeach

executable(
  'per_cpu_counters_by_stack',
  'per_cpu_counters.c',
  c_args: kinds['static']['compile'] + '-DTHROUGH_STACK',
  link_args: kinds['static']['link'],
  override_options: ['b_sanitize=none', 'optimization=2'],
)
