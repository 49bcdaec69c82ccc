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

static const char *const code_names[] = {
	[ERROR_FAILED] = "failed",	     [ERROR_USAGE] = "usage",
	[ERROR_REFUSED] = "refused",	     [ERROR_GONE] = "gone",
	[ERROR_UNSUPPORTED] = "unsupported",
};

const char *error_code_name(enum error_code code)
{
	return code_names[code < G_N_ELEMENTS(code_names) ? code : ERROR_FAILED];
}

enum error_code error_code_named(const char *name)
{
	for (size_t code = 0; code < G_N_ELEMENTS(code_names); code++) {
		if (g_str_equal(name, code_names[code]))
			return code;
	}
	return ERROR_FAILED;
}
