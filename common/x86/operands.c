#include "common/x86/operands.h"

#include <string.h>

#define ENTER_LEVELS 32
#define LINE_SIZE 64

/* Of the byte forms. The wider forms have the next opcode. */
enum string_opcode {
	INS = 0x6c,
	OUTS = 0x6e,
	MOVS = 0xa4,
	CMPS = 0xa6,
	STOS = 0xaa,
	LODS = 0xac,
	SCAS = 0xae,
};

/* Cuts an address without registers to its size now, so that it needs no value. */
static void settle_address(struct x86_address *address)
{
	if (address->address32 && x86_has_no_register(address)) {
		address->displacement = (uint32_t)address->displacement;
		address->address32 = false;
	}
}

void x86_instruction_start(struct x86_instruction *out, const uint8_t *bytes, unsigned length,
			   uint64_t pc)
{
	memset(out, 0, offsetof(struct x86_instruction, operands));
	memcpy(out->bytes, bytes, length);
	out->pc = pc;
	out->length = length;
	out->derived_gpr = X86_NO_GPR;
}

struct x86_operand *x86_add_operand(struct x86_instruction *out, enum tracerd_kind kind,
				    struct x86_address address, unsigned size)
{
	struct x86_operand *operand = &out->operands[out->operand_count++];

	*operand = (struct x86_operand){.address = address, .size = size, .kind = kind};
	return operand;
}

void x86_add_write_back(struct x86_instruction *out)
{
	struct x86_operand *operand = &out->operands[out->operand_count++];

	*operand = operand[-1];
	operand->kind = TRACERD_WRITE;
}

/* Slot 1 is the word just below the register's address. */
static void add_slot(struct x86_instruction *out, enum tracerd_kind kind, enum x86_gpr base,
		     uint64_t slot, unsigned size)
{
	x86_add_operand(out, kind, x86_based(base, -slot * size), size);
}

void x86_add_push(struct x86_instruction *out, unsigned size)
{
	add_slot(out, TRACERD_WRITE, X86_RSP, 1, size);
}

void x86_add_pop(struct x86_instruction *out, unsigned size, const struct x86_address *destination)
{
	add_slot(out, TRACERD_READ, X86_RSP, 0, size);
	if (!destination)
		return;

	struct x86_operand *write = x86_add_operand(out, TRACERD_WRITE, *destination, size);

	/* The CPU computes the destination after it has moved the stack pointer. */
	if (destination->base == X86_RSP)
		write->address.displacement += size;
}

static void add_enter(struct x86_instruction *out, unsigned size, unsigned level)
{
	level %= ENTER_LEVELS;
	x86_add_push(out, size);
	for (unsigned i = 1; i <= level; i++) {
		if (i < level)
			add_slot(out, TRACERD_READ, X86_RBP, i, size);
		add_slot(out, TRACERD_WRITE, X86_RSP, i + 1, size);
	}
}

bool x86_prefixes_add(struct x86_prefixes *prefixes, uint8_t byte)
{
	if (byte == 0x64 || byte == 0x65)
		prefixes->segment = byte == 0x64 ? X86_SEGMENT_FS : X86_SEGMENT_GS;
	else if (byte == 0x66)
		prefixes->operand16 = true;
	else if (byte == 0x67)
		prefixes->address32 = true;
	else if (byte == 0xf0)
		prefixes->lock = true;
	else if (byte == 0xf2 || byte == 0xf3) /* repne repeats movs, stos and lods as rep does */
		prefixes->rep = true;
	else /* In 64-bit mode cs, ds, es and ss do nothing, and do not cancel fs or gs. */
		return byte == 0x26 || byte == 0x2e || byte == 0x36 || byte == 0x3e;
	return true;
}

struct x86_address x86_prefixed(uint8_t base, struct x86_prefixes prefixes)
{
	struct x86_address address = x86_based(base, 0);

	address.segment = prefixes.segment;
	address.address32 = prefixes.address32;
	return address;
}

void x86_add_string(struct x86_instruction *out, uint8_t opcode, unsigned size,
		    struct x86_prefixes prefixes)
{
	struct x86_address source = x86_prefixed(X86_RSI, prefixes);
	struct x86_address destination = x86_prefixed(X86_RDI, prefixes);
	enum string_opcode operation = opcode & ~1;
	bool has_source = operation != INS && operation != STOS && operation != SCAS;
	bool writes = operation == INS || operation == STOS || operation == MOVS;

	/* No prefix overrides the segment of rdi. */
	destination.segment = X86_SEGMENT_NONE;
	if (has_source)
		x86_add_operand(out, TRACERD_READ, source, size);
	if (operation != OUTS && operation != LODS)
		x86_add_operand(out, writes ? TRACERD_WRITE : TRACERD_READ, destination, size);
	if (!prefixes.rep)
		return;
	out->flags |= TRACERD_INSTRUCTION_REP;
	for (unsigned i = 0; i < out->operand_count; i++)
		out->operands[i].form = X86_FORM_STRING;
	/* The end of such a source would be a rare value, which no engine takes after a rep. */
	if (has_source && source.address32 && source.segment != X86_SEGMENT_NONE) {
		out->flags |= TRACERD_INSTRUCTION_OPAQUE;
		out->operand_count = 0;
	}
}

void x86_mask_operand(struct x86_instruction *out, enum x86_mask_type type, unsigned reg,
		      unsigned element_size)
{
	struct x86_operand *operand = &out->operands[out->operand_count - 1];

	out->flags |= TRACERD_INSTRUCTION_MASKED;
	operand->form = X86_FORM_MASKED;
	operand->mask_type = type;
	operand->mask_reg = reg;
	operand->lanes = operand->elements = operand->size / element_size;
	operand->size = element_size;
}

void x86_gather_operand(struct x86_instruction *out, enum x86_mask_type type, unsigned mask_reg,
			unsigned lanes, unsigned index_reg, unsigned index_size)
{
	struct x86_operand *operand = &out->operands[out->operand_count - 1];

	out->flags |= TRACERD_INSTRUCTION_GATHER;
	operand->form = X86_FORM_GATHER;
	operand->mask_type = type;
	operand->mask_reg = mask_reg;
	operand->lanes = lanes;
	operand->reg = index_reg;
	operand->index_size = index_size;
}

static void add_bit(struct x86_instruction *out, const struct x86_fields *f, bool changes)
{
	struct x86_operand *operand = x86_add_operand(out, TRACERD_READ, f->address, f->size);

	if (f->second_gpr != X86_NO_GPR) {
		operand->form = X86_FORM_BIT;
		operand->reg = f->second_gpr;
	}
	if (changes)
		x86_add_write_back(out);
}

void x86_apply_rule(struct x86_instruction *out, enum x86_rule rule, const struct x86_fields *f)
{
	struct x86_prefixes unsegmented = {.address32 = f->prefixes.address32};

	if (rule >= RULE_PREFETCH && !f->has_memory)
		return;
	switch (rule) {
	case RULE_NONE:
	case RULE_NO_ACCESS:
		break;
	case RULE_OPAQUE:
		out->flags |= TRACERD_INSTRUCTION_OPAQUE;
		break;
	case RULE_PREFETCH:
	case RULE_FLUSH:
		x86_add_operand(out, rule == RULE_FLUSH ? TRACERD_FLUSH : TRACERD_PREFETCH,
				f->address, 1);
		break;
	case RULE_BIT_TEST:
	case RULE_BIT_CHANGE:
		add_bit(out, f, rule == RULE_BIT_CHANGE);
		break;
	case RULE_MASKED_DWORDS:
	case RULE_MASKED_QWORDS:
		x86_add_operand(out, f->memory_is_first ? TRACERD_WRITE : TRACERD_READ, f->address,
				f->size);
		x86_mask_operand(out, X86_MASK_VECTOR, f->second,
				 rule == RULE_MASKED_DWORDS ? 4 : 8);
		break;
	case RULE_MASKED_BYTES:
		x86_add_operand(out, TRACERD_WRITE, x86_prefixed(X86_RDI, f->prefixes), 16);
		x86_mask_operand(out, X86_MASK_VECTOR, f->second, 1);
		break;
	case RULE_MASKED_MMX:
		x86_add_operand(out, TRACERD_WRITE, x86_prefixed(X86_RDI, f->prefixes), 8);
		x86_mask_operand(out, X86_MASK_MMX, f->second, 1);
		break;
	case RULE_XSAVE:
		x86_add_operand(out, TRACERD_WRITE, f->address, 1)->form = X86_FORM_XSAVE;
		break;
	case RULE_XSAVEC:
		x86_add_operand(out, TRACERD_WRITE, f->address, 1)->form = X86_FORM_XSAVE_COMPACTED;
		break;
	case RULE_XRSTOR:
		x86_add_operand(out, TRACERD_READ, f->address, 1)->form = X86_FORM_XRSTOR;
		break;
	case RULE_XLAT:
		x86_add_operand(out, TRACERD_READ, x86_prefixed(X86_RBX, f->prefixes), 1)->form =
			X86_FORM_XLAT;
		break;
	case RULE_ENTER:
		add_enter(out, f->stack_word, f->second);
		break;
	case RULE_LEAVE:
		add_slot(out, TRACERD_READ, X86_RBP, 0, f->stack_word);
		break;
	case RULE_LINE_COPY:
		x86_add_operand(out, TRACERD_READ, f->address, f->size);
		x86_add_operand(out, TRACERD_WRITE, x86_prefixed(f->first_gpr, unsegmented),
				LINE_SIZE);
		break;
	case RULE_LINE_ZERO:
		x86_add_operand(out, TRACERD_WRITE, x86_prefixed(X86_RAX, f->prefixes), LINE_SIZE)
			->form = X86_FORM_LINE;
		break;
	}
}

void x86_instruction_finish(struct x86_instruction *out)
{
	for (unsigned i = 0; i < out->operand_count; i++) {
		struct x86_operand *operand = &out->operands[i];

		/* These forms add an offset that is cut to 32 bits with the rest. */
		if (operand->form != X86_FORM_GATHER && operand->form != X86_FORM_BIT)
			settle_address(&operand->address);
		if (operand->address.segment == X86_SEGMENT_GS &&
		    (out->special == X86_ORDINARY || out->special == X86_WRITES_FS))
			out->special = X86_USES_GS;
	}
}
