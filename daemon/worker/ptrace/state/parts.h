/*
 * Private state. A module keeps what it knows of a tracer, space, process or thread in a part of
 * that object, which no other module can name. Only the worker's main thread may look a part up.
 */
#pragma once

#include <glib.h>

/* Defines `type *name(owner)`. The part is made at its first use, and destroyed with its owner.
 * `make` may refer to `owner`. */
#define DEFINE_PART(type, name, owner_type, make, destroy)                         \
	type *name(const struct owner_type *owner)                                 \
	{                                                                          \
		static GQuark key;                                                 \
		GData **parts = (GData **)&owner->parts;                           \
		void *part = g_datalist_id_get_data(                               \
			parts, key = key ?: g_quark_from_static_string(G_STRLOC)); \
                                                                                   \
		if (!part)                                                         \
			g_datalist_id_set_data_full(parts, key, part = (make),     \
						    (GDestroyNotify)(destroy));    \
		return part;                                                       \
	}

#define PART_FROM(type, ...) g_memdup2(&(type){__VA_ARGS__}, sizeof(type))

/* For a structure that starts as zeros, and owns nothing. */
#define DEFINE_PLAIN_PART(type, name, owner_type) \
	DEFINE_PART(type, name, owner_type, g_new0(type, 1), g_free)
