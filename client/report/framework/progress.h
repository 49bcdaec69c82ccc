/* One line on a terminal's stderr, once reading has taken a while. Any thread may advance it. */
#pragma once

#include <stdint.h>

/* total is in bytes; 0 if unknown, as for a pipe. Until this is called the rest do nothing. */
void progress_start(uint64_t total);
void progress_advance(uint64_t bytes);
/* Wipes the line, if there is one, so that something else can be printed. */
void progress_clear(void);
