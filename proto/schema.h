/* Packs a structure as JSON, and unpacks it, by a table of its members. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdint.h>

struct message_bytes {
	const void *data;
	size_t size;
};

/* A pointer that is NULL is not sent. One that was not received is empty, but for an object. */
enum member_kind {
	MEMBER_NUMBER, /* an integer of any size; below 64 bits it is never negative */
	MEMBER_FLAG,
	MEMBER_MODE,   /* enum trace_mode, by name */
	MEMBER_TEXT,   /* bytes that are not UTF-8 become \xNN */
	MEMBER_PATH,   /* they become U+FFFD, so that the receiver can tell */
	MEMBER_BYTES,  /* struct message_bytes, as base64 */
	MEMBER_LIST,   /* a GArray of items that have no bytes or lists */
	MEMBER_OBJECT, /* a json_t */
	MEMBER_OTHERS, /* a json_t whose members join the rest; when unpacked, all of them */
};

struct schema;
typedef const struct schema *schema_of(void);

struct schema_member {
	const char *name;
	size_t offset, size;
	enum member_kind kind;
	/* It is sent only if it is not 0. Such a number is a limit or a count: never negative. */
	bool is_optional;
	schema_of *item;
};

enum schema_form {
	FORM_OBJECT,
	FORM_ARRAY, /* the members in order, without their names */
	FORM_BARE,  /* its one member alone */
};

struct schema {
	const char *name; /* for errors, and a question's topic */
	size_t size;
	const struct schema_member *members; /* up to one without a name */
	enum schema_form form;
};

json_t *message_pack(const struct schema *schema, const void *message);
/*
 * Ignores members that it does not know. The result keeps the JSON alive, and is for
 * message_free(). NULL, with ERROR_USAGE, if a member is not of its kind.
 */
void *message_unpack(const struct schema *schema, json_t *json, GError **error);
void message_free(void *message);

/* These pair `struct NAME` with NAME_schema(). PACK() takes the members' initialisers. */
#define MESSAGE(name, ...) name##_schema(), (&(const struct name){__VA_ARGS__})
#define PACK(name, ...) message_pack(MESSAGE(name, __VA_ARGS__))
#define UNPACK(name, json, error) ((struct name *)message_unpack(name##_schema(), json, error))

static inline void message_cleanup(void *pointer)
{
	message_free(*(void **)pointer);
}

#define AUTO_MESSAGE __attribute__((cleanup(message_cleanup)))
