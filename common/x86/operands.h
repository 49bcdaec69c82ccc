/* For the decoders: builds the operands that neither library describes. */
#pragma once

#include "common/x86/instruction.h"

#define X86_LINE_SIZE 64
#define X86_I386_SYSCALL_VECTOR 0x80

static inline struct x86_address x86_based(uint8_t base, uint64_t displacement)
{
	return (struct x86_address){
		.displacement = displacement,
		.base = base,
		.index = X86_NO_GPR,
		.scale = 1,
	};
}

static inline struct x86_address x86_absolute(uint64_t address)
{
	return x86_based(X86_NO_GPR, address);
}

static inline bool x86_address_equal(const struct x86_address *a, const struct x86_address *b)
{
	return a->displacement == b->displacement && a->base == b->base && a->index == b->index &&
	       a->scale == b->scale && a->segment == b->segment && a->address32 == b->address32;
}

/* An ordinary instruction without operands. */
void x86_instruction_start(struct x86_instruction *out, const uint8_t *bytes, unsigned length,
			   uint64_t pc);

/* Appends a plain operand, which the caller may refine. */
struct x86_operand *x86_add_operand(struct x86_instruction *out, enum tracerd_kind kind,
				    struct x86_address address, unsigned size);
/* Appends a write to what the last operand read. */
void x86_add_write_back(struct x86_instruction *out);

void x86_add_push(struct x86_instruction *out, unsigned size);
/* destination is NULL unless the value goes to memory. */
void x86_add_pop(struct x86_instruction *out, unsigned size, const struct x86_address *destination);
void x86_add_enter(struct x86_instruction *out, unsigned size, unsigned level);

struct x86_prefixes {
	uint8_t segment;
	bool address32, operand16, rep, lock;
};

/* Returns false if the byte is not a legacy prefix. */
bool x86_prefixes_add(struct x86_prefixes *prefixes, uint8_t byte);

/* The address in a register, under the instruction's prefixes. */
struct x86_address x86_prefixed(uint8_t base, struct x86_prefixes prefixes);

void x86_add_string(struct x86_instruction *out, uint8_t opcode, unsigned size,
		    struct x86_prefixes prefixes);
void x86_add_xsave(struct x86_instruction *out, enum x86_form form, struct x86_address area);
void x86_add_xlat(struct x86_instruction *out, struct x86_prefixes prefixes);
/* maskmovq and maskmovdqu. */
void x86_add_byte_masked(struct x86_instruction *out, enum x86_mask_type type, unsigned reg,
			 struct x86_prefixes prefixes);

/* Each of these refines the last operand. */
void x86_mask_operand(struct x86_instruction *out, enum x86_mask_type type, unsigned reg,
		      unsigned element_size);
void x86_gather_operand(struct x86_instruction *out, enum x86_mask_type type, unsigned mask_reg,
			unsigned lanes, unsigned index_reg, unsigned index_size);

/* Derives what follows from the operands. */
void x86_instruction_finish(struct x86_instruction *out);
