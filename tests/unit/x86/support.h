#pragma once

#include "common/x86/plan.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

/* Skylake-SP's, so that AVX-512 cases run on any CPU. */
extern const struct x86_xsave_layout avx512_layout;
#define AVX512_XSAVE_SIZE 2688

/* "0f05" as bytes. Returns how many. */
size_t parse_hex(const char *text, uint8_t *out);
char *format_hex(const uint8_t *bytes, size_t size);
/* "read 0x21000 4; write 0x21000 4". */
char *format_accesses(const struct tracerd_record *records, size_t count);

uint64_t random_word(GRand *random);
/* Every register is random. xsave has AVX512_XSAVE_SIZE bytes, and memory reads as zero. */
struct x86_state random_state(GRand *random, uint8_t *xsave);

/* Calls visit with every opcode under many prefixes and operand forms. Most are invalid. */
typedef void encoding_visitor(const uint8_t bytes[X86_MAX_LENGTH], void *context);
void visit_legacy_encodings(encoding_visitor *visit, void *context);
void visit_vex_encodings(encoding_visitor *visit, void *context);
void visit_evex_encodings(encoding_visitor *visit, void *context);
