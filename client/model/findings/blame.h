/* Whose fault an access is. */
#pragma once

#include "client/model/findings/findings.h"

enum code_role instruction_role(struct findings *findings,
				const struct tracerd_instruction *instruction);
/* An allocator's own work is never an error, whatever it calls to do it. */
bool trail_is_allocators(struct findings *findings, const struct call_trail *trail);
/* The pc by which equal findings are known: for the C library, that of the nearest call into it. */
uint64_t trail_site(struct program *program, const struct call_trail *trail);
/* Adds "syscall" and "argument". */
void finding_set_syscall(json_t *finding, uint64_t number, uint64_t argument);
