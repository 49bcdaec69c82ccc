/* The machine that --topology names; see tracerd-topology(5). */
#pragma once

#include "common/topology.h"

/* A shape such as "4x12", a copy of /sys, or a file of JSON, numactl -H, lscpu or hwloc's XML. */
struct topology *machine_load(const char *description, GError **error);
