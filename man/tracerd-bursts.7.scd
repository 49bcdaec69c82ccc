tracerd-bursts(7)

# NAME

tracerd-bursts - estimates for a whole run, from short exact windows

# DESCRIPTION

```
trace-attach --mode bursts --duration 1m --report 4242
```

The job runs its own code at full speed. At random times all its threads enter the
translator for a few milliseconds, and are traced exactly. Such a _burst_ has every
access in its order, so it shows what samples cannot: patterns, misses, short reuse and
sharing. Reports scale the bursts to the whole run, and give each figure a 95% interval.
*tracerd-performance*(7) has the measured cost and accuracy.

A report warns if it has fewer than 30 bursts. At the default overhead those take 5 to
10 s; more for a program with much code, whose translation counts as cost. For a shorter
job use *--mode exact*.

# THE COST

*--overhead* is how much longer the job may take. A burst is charged as if no thread got
anything done in it, from the first stop to the last. The worker's CPU time between bursts
is charged too, as are the job's stops there and each census of the heap. So the promise holds
on a node with no idle core. The next burst waits until it is paid for.

The attach itself is paid off from a tenth of the budget, so a trace of a few seconds can
cost more. A job that stops thousands of times a second between bursts can too, with a
warning: the kernel stops a traced thread at each signal, new thread and new process.

A trace grows by at most 25 MB for each busy thread and second of cost. That is 90 MB an
hour at *--overhead 0.1*.

Bursts are due at times that are drawn from the wall clock, the same on every node. So the
ranks of a job lose the same moments, and their delays do not add up at barriers.

# A BURST

. For 0.5 to 2 ms the threads only count their instructions, to time their _pace_.
. For 2 ms they log. After 256 bursts that grows with the root of their number, to 20 ms,
  since longer bursts show larger caches. *--burst* fixes the length.
. They return to their own code. Translations are kept, and are compared with the
  program's code and mappings before the next burst uses them.

A thread that is blocked in a call is not disturbed. Each burst is a window, so *--window*
selects it. Between bursts a trace has no system calls.

# ESTIMATES

Bursts are spaced in time, so they find slow code more often than its share of the
instructions. Each burst therefore stands for the user time since its neighbours, divided by
its pace. All its threads get that one weight.

The pace is corrected for what counting adds to each branch, by constants that were fitted
to the workloads of *./run bench*. It is the least certain part: a total may be off by half
for an interpreter, and a share by several points if the program's parts differ in pace.

The interval of a figure joins four errors:

- Chance. Bursts are dealt into 12 groups, and the estimates without each group give
  Student's interval, as a jackknife.
- The figure's change if all paces are as far off as they may be.
- Paces that are off by different amounts. This grows with how much the figure varies from
  burst to burst, and more bursts do not shrink it.
- What no burst met, which for _n_ bursts may be 3/_n_ of the run.

Text shows the interval's half
width after a *±*. In JSON an object has *interval95*, with the low and high end under the name
of each figure. A figure that is *null*, or _unknown_ in text, has only its interval.

*cache*
	The first quarter of a burst only warms the caches. A second simulation begins each burst
	empty, and bounds the error from what the caches held before. A miss ratio that may be off
	by over 15% is unknown. That is usual for the last level; a longer *--burst* helps.

*reuse*
	A line's first touch in a burst has an unknown distance. The curve is given as far as
	the bursts reach.

*sharing*
	Finds sharing within bursts, and potential false sharing across them. It gives no all-clear.

*numa*
	Uses the kernel's word on where each page lies. First touches are unseen, so there is no replay,
	forecast or advice on first touch.

*heap*, *address*, *dump* and the exports for simulators see only what was recorded.
*--interval* and *--numalize* refuse such a trace.

Allocations are unseen, so the heap's census is taken again from time to time, more often while
the job's size changes. A block has the name that the latest census gave it; see *tracerd-objects*(7).

# WHAT A TARGET CAN NOTICE

All that *trace-attach*(1) lists for *exact* holds during a burst, and the same targets are
refused. The worker does not see system calls between bursts, and so:

- A seccomp filter that the job installs then cannot be read. The trace ends at the next
  burst, unless *--trust-seccomp* was given.
- Under *ulimit -v* or a small *ulimit -l*, the code cache is shrunk between bursts, so that it
  cannot make a call fail. A limit that the job sets on itself is noticed only at the next burst.

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-sampling*(7), *tracerd-performance*(7)
