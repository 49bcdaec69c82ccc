tracerd-tutorial(7)

# NAME

tracerd-tutorial - six tasks, from a program to an answer

# THE PROGRAM

Every task uses this histogram, which has several faults that tracing can find.
Save it as *app.c*:

```
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define N (1 << 18)

unsigned keys[N];
long buckets[4][1 << 14];
_Alignas(64) volatile long progress[4];
volatile int rounds_done;

static void make_keys(void)
{
    for (int i = 0; i < N; i++)
        keys[i] = i * 2654435761u >> 18;
}

static void count_keys(int me)
{
    for (int i = me * N / 4; i < (me + 1) * N / 4; i++) {
        buckets[me][keys[i]]++;
        progress[me] = i;
    }
}

int main(int argc, char **argv)
{
    make_keys();
    while (rounds_done < atoi(argv[1])) {
        #pragma omp parallel num_threads(4)
        count_keys(omp_get_thread_num());
        rounds_done++;
    }
    printf("%ld\\n", buckets[0][0]);
}
```

Tracing needs no special build, but *-g* gives source lines.

```
cc -O1 -g -fopenmp -o app app.c
export OMP_WAIT_POLICY=passive
```

The second line keeps idle threads from spinning. Reports would leave that out, but it
makes traces larger.

# WHAT SHOULD I CHANGE FIRST?

```
trace-attach -o slow.trace -- ./app 4
trace-report summary slow.trace
```

The first finding is false sharing in *progress*, at *app.c:22*, with the advice to align
each thread's data to 64 bytes. Do that, and compare:

```
sed 's/progress\\[4\\]/progress[4][8]/; s/progress\\[me\\]/progress[me][0]/' app.c > fast.c
cc -O1 -g -fopenmp -o fast fast.c
trace-attach -o fast.trace -- ./fast 4
trace-report diff slow.trace fast.trace
```

*progress* leads the changes. The speed-up is an estimate, so confirm it with *time*(1),
on a machine that has a core for each thread.

# WHICH DATA IS HOT IN A RUNNING JOB?

Attach for 20 million instructions, or until Ctrl-C. The job runs on afterwards.

```
./app 1000000 &
trace-attach --trace-for-instrs 20M -o job.trace $!
kill $!
trace-report hot --by object --top 3 job.trace
```

The first row is *buckets*, with twice the accesses of *keys*. Without *--by*
there are tables of functions and lines too. For a job that must not slow down,
use *--mode bursts --duration 1m*.

# WHO WRITES THIS VARIABLE?

A hardware watchpoint costs nothing until it is hit.

```
trace-attach --watch rounds_done -o watch.trace -- ./app 4
trace-report dump --kind write watch.trace
```

All 4 writes come from one line, *app.c:32* in *main*. In an exact trace,
*trace-report dump --object rounds_done* gives the same answer.

# WHY DO MORE THREADS NOT HELP?

Record every access, and rank the cache lines that move between threads.

```
trace-attach -o app.trace -- ./app 4
trace-report sharing app.trace
```

The line of *progress* is marked as false sharing: each thread writes only its own
element, but all four lie in one line. Give each 64 bytes. The line moves most when
the threads have a core each.

# HOW WILL IT DO ON A NUMA SERVER?

Replay the same trace on four nodes of one core each.

```
trace-report numa --topology 4x1 --top 3 app.trace
trace-report html --topology 4x1 -o app.html app.trace
```

*keys* is first touched by one thread in *make_keys*, so it lies on one node and
three threads read it remotely. Fill it in a parallel loop. *app.html* shows this
and all other findings as a page.

# WHAT WOULD A LARGER CACHE BUY?

Try two sizes, then hand a region of one thread to a full simulator.

```
trace-report cache --level L1D=32K,8 --top 1 app.trace
trace-report cache --level L1D=256K,8 --top 1 app.trace
trace-report bbv --thread T1 --interval 500K -o app.bb app.trace
trace-report export --format champsim --thread T1 \\
    --skip-instrs 500K --max-instrs 500K -o region.champsimtrace.xz app.trace
```

A thread's part of *buckets* is 128 KiB, so most misses go at the larger size.
*trace-report reuse* gives the miss ratio for all sizes at once. This took the second region of
*app.bb*; *trace-report simpoints* chooses and writes them for you.

# COMING FROM OTHER TOOLS

Options here are those of *trace-attach*(1); words without dashes are subcommands
of *trace-report*(1).

[[ *drmemtrace*
:[ *Here*
|  -offline -outdir DIR
:  -o FILE
|  -trace_after_instrs
:  --trace-after-instrs
|  -trace_for_instrs
:  --trace-for-instrs
|  -retrace_every_instrs
:  --retrace-every-instrs
|  -exit_after_tracing N
:  --exit-after-tracing=N
|  -max_trace_size
:  --max-size, for all threads together
|  -record_heap
:  --allocations
|  -tool basic_counts, opcode_mix, syscall_mix
:  counts
|  -tool view
:  dump --disassemble
|  -tool invariant_checker
:  check
|  -tool cache_simulator, TLB_simulator
:  cache
|  -L1D_size, -L1D_assoc and the like
:  cache --level L1D=SIZE,WAYS
|  -cores, -cpu_scheduling
:  cache --cores, --recorded-cpus
|  -data_prefetcher nextline (its default)
:  cache --prefetch
|  -tool reuse_distance
:  reuse
|  -tool histogram
:  hot, by object and line of source
|  -tool record_filter
:  cut
|  -only_thread
:  any subcommand with --thread
|  Any other tool
:  export --format drmemtrace

[[ *numalize*
:[ *Here*
|  -c
:  sharing --numalize DIR
|  -p
:  numa --numalize DIR
|  -cs BITS
:  sharing --granularity SIZE, in bytes
|  -i MS
:  sharing or numa with --interval TIME

[[ *numaprof*
:[ *Here*
|  numaprof ./app
:  --allocations -o FILE, then numa
|  --mpi
:  -o run.%r.trace
|  emulate:numa=N
:  numa --topology NxCORES
|  Its JSON file
:  numa --json
|  Its web view
:  html -o FILE

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-reader*(3)
