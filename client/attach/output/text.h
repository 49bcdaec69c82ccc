/* A thread that reads a trace from a pipe, and prints a line on stdout for each access. */
#pragma once

#include "common/error.h"

struct text_printer;

/*
 * Sets *fd to the end to write to, which the caller closes before waiting. shares_stdout says that
 * a launched command writes there too.
 */
struct text_printer *text_printer_start(int *fd, bool shares_stdout, GError **error);
/* From any thread: from now on the trace is read and dropped. */
void text_printer_mute(struct text_printer *printer);
/* Waits until all is printed. May be repeated. */
bool text_printer_wait(struct text_printer *printer, GError **error);
void text_printer_free(struct text_printer *printer);
