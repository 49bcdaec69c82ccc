#pragma once

#include "client/report/framework/analysis.h"

extern struct analysis address_map_analysis;

/* page.html with its styles and scripts, cut where the report goes. embed.py makes them. */
extern const unsigned char page_before_report[], page_after_report[];

/* For each file that a place in the report names: {"changed", "lines": {number: text}}. */
json_t *excerpts_collect(const json_t *report);
