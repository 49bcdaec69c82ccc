trace-report-html(1)

# NAME

trace-report-html - a trace's analyses on one page

# SYNOPSIS

*trace-report html* [_OPTIONS_] *-o* _PAGE_ _FILE_

# DESCRIPTION

Writes one HTML file that needs no network. It opens with the summary of
*trace-report-summary*(1). Then come the findings of *sharing*, *numa*, *cache* and
*reuse*, the phases, the communication and NUMA matrices, a map of addresses over time, the
miss-ratio curve, the working set, and tables to sort and search. Each chart can
be saved as a PNG. An analysis that cannot use the trace says so in its place.

Each finding, object, function and line is a link to a view with its costs, the others
that it involves, and its source. The browser's Back and bookmarks work on these views.

```
trace-attach --allocations -o app.trace -- ./app
trace-report html --topology 4x12 -o app.html app.trace
```

Tab reaches every chart, heading and link. In a chart the arrow keys read the
values; with Shift they move through a heat map ten cells at a time. The address map
names the object under the pointer. A double click or *+* zooms into it, and Shift with a
double click or *-* out.

The page stays under 10 MB. Beyond 256 threads the communication matrix groups
neighbours, and tables lose their last rows if they must.

*The page contains source text*: 12 lines on each side of those that it names, up
to 1 MiB, read from the paths in the program's debug information. Each path is first
tried with the directories of *TRACERD_SYMBOL_PATH* as its root. Lines have their figures
beside them, from the 2,048 dearest pairs of a line and an object. The file gets mode 0600.

# OPTIONS

It takes the options of *trace-report*(1), and those of the analyses. Where two analyses
have an option of the same name, put the analysis's name in front of it, as in
*--reuse-granularity*. *--help-all* lists them all.

*--arguments*
	Put the command's arguments in the page. They can hold secrets, so by default it
	has only the program's path, up to any space.

*--no-source*
	Put no source text in the page.

*--top* _N_
	Rows in each table. The default is 100, and a page has 2,048 at most.

*--topology* _MACHINE_
	Replay *numa* and *cache* on this machine; see *tracerd-topology*(5).

*--json*
	Print each analysis's result under its name, in place of the page.

# SEE ALSO

*trace-report*(1), *trace-report-summary*(1), *trace-report-sharing*(1), *trace-report-numa*(1),
*trace-report-cache*(1), *trace-report-reuse*(1)
