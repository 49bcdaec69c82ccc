/* A structure and a schema for each message of message_list.h. */
#pragma once

#include "proto/request.h"
#include "proto/schema.h"
#include "proto/tracerd.h"

/* clang-format off */
#define BODY(name, title, members) struct name { members }; schema_of name##_schema;
#define TUPLE BODY
#define M(type, name) type name;
#define OPTIONAL M
#define AS(kind, type, name) type name;
#define LIST(item, name) GArray *name;
#include "proto/message_list.h"
#undef BODY
#undef TUPLE
#undef M
#undef OPTIONAL
#undef AS
#undef LIST
/* clang-format on */

schema_of request_schema, frames_question_schema, crash_question_schema;

/* The body of WIRE_ERROR. */
json_t *failure_pack(const GError *error, bool lingers);
