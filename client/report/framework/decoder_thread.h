/* Runs a reader on a thread of its own, so that decoding and analysis take a core each. */
#pragma once

#include "proto/tracerd.h"

#include <stdbool.h>

/*
 * It runs until the scope ends. NULL if there is no thread to be had. Between two calls of
 * decoder_thread_next(), the reader's notes and mappings are just what they would be without the
 * thread. All else of it is off limits until the last batch has been taken.
 */
struct decoder_thread *decoder_thread_start(struct tracerd_reader *reader, bool with_runs);

/* As tracerd_reader_next(), and sets the reader's position as of that batch. */
enum tracerd_status decoder_thread_next(struct decoder_thread *decoder,
					const struct tracerd_batch **batch, uint64_t *position);
