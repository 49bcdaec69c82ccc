/* For the decoders: builds the operands that neither library describes. */
#pragma once

#include "common/x86/instruction.h"

#define X86_I386_SYSCALL_VECTOR 0x80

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

/* Ways of touching memory that the libraries misdescribe. Each decoder says who has which. */
enum x86_rule {
	RULE_NONE,
	RULE_NO_ACCESS,
	RULE_OPAQUE, /* the extent follows from state that no engine reads, such as tile shapes */
	RULE_MASKED_BYTES,
	RULE_MASKED_MMX,
	RULE_XLAT,
	RULE_ENTER,
	RULE_LEAVE,
	RULE_LINE_ZERO,
	/* From here on they are about a memory operand, and do nothing without one. */
	RULE_PREFETCH,
	RULE_FLUSH,
	RULE_BIT_TEST,
	RULE_BIT_CHANGE,
	RULE_MASKED_DWORDS,
	RULE_MASKED_QWORDS,
	RULE_XSAVE,
	RULE_XSAVEC,
	RULE_XRSTOR,
	RULE_LINE_COPY,
};

/* What the rules need to know of an instruction. */
struct x86_fields {
	struct x86_prefixes prefixes;
	bool has_memory, memory_is_first;
	struct x86_address address; /* of the memory operand */
	unsigned size;
	unsigned stack_word;
	uint8_t first_gpr, second_gpr; /* those operands, or X86_NO_GPR */
	unsigned second; /* that operand's value, or the number of its vector or MMX register */
};

void x86_apply_rule(struct x86_instruction *out, enum x86_rule rule,
		    const struct x86_fields *fields);

/* Each of these refines the last operand. */
void x86_mask_operand(struct x86_instruction *out, enum x86_mask_type type, unsigned reg,
		      unsigned element_size);
void x86_gather_operand(struct x86_instruction *out, enum x86_mask_type type, unsigned mask_reg,
			unsigned lanes, unsigned index_reg, unsigned index_size);

/* Derives what follows from the operands. */
void x86_instruction_finish(struct x86_instruction *out);
