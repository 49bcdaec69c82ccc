#include "common/error.h"

#include <errno.h>

GQuark tracerd_error_quark(void)
{
	return g_quark_from_static_string("tracerd");
}

bool fail(GError **error, enum error_code code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(TRACERD_ERROR, code, format, arguments));
	va_end(arguments);
	return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
	int cause = errno;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *what = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fail(error, cause == ESRCH ? ERROR_GONE : ERROR_FAILED, "%s: %s", what, g_strerror(cause));
	errno = cause;
	return false;
}
