#include "client/common/scope.h"

struct owned {
	void *object;
	GDestroyNotify release;
};

struct scope {
	struct scope *outer;
	GArray *owned;
};

static _Thread_local struct scope *current;

struct scope *scope_begin(void)
{
	struct scope scope = {current, g_array_new(FALSE, FALSE, sizeof(struct owned))};

	return current = g_memdup2(&scope, sizeof(scope));
}

void scope_end(struct scope *scope)
{
	for (guint i = scope->owned->len; i--;) {
		struct owned owned = g_array_index(scope->owned, struct owned, i);

		owned.release(owned.object);
	}
	if (current == scope)
		current = scope->outer;
	g_array_unref(scope->owned);
	g_free(scope);
}

void *scope_own(void *object, GDestroyNotify release)
{
	if (object)
		g_array_append_vals(current->owned, &(struct owned){object, release}, 1);
	return object;
}
