/* Runs one instruction on values that are only partly known. */
#pragma once

#include "client/symbols/data/variables.h"
#include "client/symbols/x86/values.h"

#include <Zydis/Zydis.h>

#define DWARF_RAX 0
#define DWARF_RSP 7
#define ARGUMENT_REGISTERS 6

struct machine_state {
	struct value registers[FRAME_REGISTERS]; /* by their DWARF numbers */
	GArray *slots;				 /* what is known of words in the frame */
};

struct machine_instruction {
	uint64_t pc;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct machine {
	struct module *module;
	const struct routine *routine;
	struct machine_state state;
	uint64_t pc;
	bool is_fixed; /* the file is not position-independent, so a number can be an address */
	/* Hears where the sought value is put: to may be NULL, and address unknown. May be NULL. */
	void (*found)(struct machine *machine, const struct pointee *to, struct value address,
		      int64_t offset);
};

/* As at a function's entry, or with nothing known. */
void state_init(struct machine_state *state, bool is_entry);
void state_copy(struct machine_state *to, const struct machine_state *from);
/* Returns whether `into` has changed. */
bool state_merge(struct machine_state *into, const struct machine_state *from);
void state_clear(struct machine_state *state);

/* Takes DWARF's word for a register. */
void machine_declare(struct machine *machine, const struct placement *placement);
void machine_run(struct machine *machine, const struct machine_instruction *instruction);

struct value machine_address(const struct machine *machine,
			     const struct machine_instruction *instruction,
			     const ZydisDecodedOperand *operand);
void machine_store(struct machine *machine, struct value address, size_t size, struct value value);
/* The target of a direct call; 0 for any other instruction. */
uint64_t machine_callee(const struct machine_instruction *instruction);
/* Counts from 1. */
struct value machine_argument(const struct machine *machine, unsigned number);
