/* Errors are GErrors whose message says what failed, on what and why. Only the top level prints. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TRACERD_ERROR (tracerd_error_quark())
GQuark tracerd_error_quark(void);

enum error_code {
	ERROR_FAILED,
	ERROR_USAGE,	   /* the user's input is wrong */
	ERROR_REFUSED,	   /* not the peer's to trace, or past a limit */
	ERROR_GONE,	   /* the thread or process no longer exists */
	ERROR_UNSUPPORTED, /* this target or machine cannot do it */
};

/* Both set *error and return false, so that a failure is one statement. */
bool fail(GError **error, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of errno. ESRCH becomes ERROR_GONE. Leaves errno as it was. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The codes' names on the wire. A code or a name that is unknown counts as ERROR_FAILED. */
const char *error_code_name(enum error_code code);
enum error_code error_code_named(const char *name);
