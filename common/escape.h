/* Names, paths and symbols come from a target, and may hold any bytes. These keep them text. */
#pragma once

#include <glib.h>
#include <jansson.h>

/*
 * For terminals and logs: one line of valid UTF-8. Bytes that are not UTF-8, control characters and
 * characters that reorder or break lines become \xNN. Escaping twice changes nothing more.
 */
char *escape_text(const char *text);
void append_escaped_text(GString *out, const char *text);

/* One CSV field, escaped as text, quoted if needed, and never a formula for a spreadsheet. */
void append_csv_field(GString *out, const char *text);

/* A JSON string, in which bytes that are not UTF-8 are \xNN. JSON's null for NULL. */
json_t *json_text(const char *text);

/* A word that a shell reads back as text, quoted only if it must be. Escape it before printing. */
char *quote_for_shell(const char *text);
