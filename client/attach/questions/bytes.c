/* Gives the worker code that a process no longer has: {pid, path, address, size} -> {bytes}. */
#include "client/attach/questions/questions.h"

static bool handle(struct session *session, const json_t *body, json_t *answer,
		   G_GNUC_UNUSED GError **error)
{
	uint64_t address = number_member(body, "address");
	struct module *module = module_set_find(
		session_modules(session, (pid_t)number_member(body, "pid")), address);

	if (!module)
		return true;

	g_autofree char *path = g_utf8_make_valid(module_path(module), -1);
	size_t size = 0;
	const uint8_t *bytes = module_bytes(module, address, &size);

	/* The worker's path can end in " (deleted)". */
	if (!bytes || !g_str_has_prefix(text_member(body, "path"), path))
		return true;

	g_autofree char *text = g_base64_encode(bytes, MIN(size, number_member(body, "size")));

	json_object_set_new(answer, "bytes", json_string(text));
	return true;
}

const struct topic bytes_topic = {.name = "bytes", .handle = handle};
