/* What only a file's code tells: where its PLT stubs jump, and what its ifunc resolvers return. */
#include "client/symbols/table.h"

#include <Zydis/Zydis.h>

#define PLT_ENTRY_SIZE 16
#define LONGEST_RESOLVER 4096

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode_at(struct image *image, uint64_t address, struct decoded *out)
{
	ZydisDecoder decoder;
	unsigned flags;
	size_t size;
	const uint8_t *bytes = image_bytes(image, address, &size, &flags);

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return bytes && (flags & PF_X) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->instruction,
						   out->operands));
}

/* The address in a rip-relative operand, or 0. */
static uint64_t relative_address(const struct decoded *decoded, int index, uint64_t pc)
{
	const ZydisDecodedOperand *operand = &decoded->operands[index];

	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RIP)
		return 0;
	return pc + decoded->instruction.length + operand->mem.disp.value;
}

struct slot {
	const char *name;
	uint64_t value; /* 0 if another file defines it */
};

/* Maps each address that the dynamic linker fills with a symbol's address to a struct slot. */
static GHashTable *read_slots(Elf *elf)
{
	GHashTable *slots = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GElf_Shdr header, symbols_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !gelf_getshdr(elf_getscn(elf, header.sh_link), &symbols_header))
			continue;

		Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
			unsigned type = GELF_R_TYPE(relocation.r_info);

			if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
			    !gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol))
				continue;

			struct slot slot = {
				.name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name),
				.value = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value,
			};

			g_hash_table_insert(slots, KEY(relocation.r_offset),
					    g_memdup2(&slot, sizeof(slot)));
		}
	}
	return slots;
}

static GHashTable *slots_of(struct image *image)
{
	return image_part(image, G_STRFUNC)
		       ?: image_set_part(image, G_STRFUNC, read_slots(image_elf(image)),
					 g_hash_table_unref);
}

uint64_t image_slot_target(struct image *image, uint64_t address)
{
	const struct slot *slot = g_hash_table_lookup(slots_of(image), KEY(address));

	return slot ? slot->value : 0;
}

/* The slot that the stub at pc jumps through, or 0. */
static uint64_t stub_slot(struct image *image, uint64_t pc)
{
	struct decoded decoded;

	if (!decode_at(image, pc, &decoded))
		return 0;
	if (decoded.instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64) {
		pc += decoded.instruction.length;
		if (!decode_at(image, pc, &decoded))
			return 0;
	}
	return decoded.instruction.mnemonic == ZYDIS_MNEMONIC_JMP
		       ? relative_address(&decoded, 0, pc)
		       : 0;
}

void add_plt_entries(struct image *image, GArray *functions)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
	Elf *elf = image_elf(image);
	g_autoptr(GHashTable) slots = elf ? read_slots(elf) : NULL;
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		Elf_Scn *section = elf_section_named(elf, sections[i], &header);

		/* Reading it checks its size against the file's. */
		if (!section || !elf_rawdata(section, NULL))
			continue;

		uint64_t step = header.sh_entsize == 8 ? 8 : PLT_ENTRY_SIZE;

		for (uint64_t at = 0; at < header.sh_size; at += step) {
			uint64_t pc = header.sh_addr + at;
			const struct slot *slot =
				g_hash_table_lookup(slots, KEY(stub_slot(image, pc)));
			struct table_entry entry = {
				.address = pc, .size = step, .end = pc + step, .is_stub = true};

			entry.raw_name = slot ? slot->name : NULL;
			if (entry.raw_name)
				g_array_append_val(functions, entry);
		}
	}
}

/* The address that this instruction puts in a register, or 0. */
static uint64_t loaded_address(const struct decoded *decoded, uint64_t pc, GHashTable *slots,
			       bool is_fixed)
{
	ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	if (decoded->instruction.operand_count_visible != 2)
		return 0;
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return relative_address(decoded, 1, pc);
	if (decoded->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return is_fixed && mnemonic == ZYDIS_MNEMONIC_MOV ? decoded->operands[1].imm.value.u
								  : 0;

	const struct slot *slot = g_hash_table_lookup(slots, KEY(relative_address(decoded, 1, pc)));

	return slot ? slot->value : 0;
}

/*
 * A stripped libc has no names for the implementations of memcpy, and a resolver may not have run
 * yet. But every function that it can return appears in its code.
 */
void image_ifunc_targets(struct image *image, uint64_t resolver, uint64_t size, GArray *targets)
{
	Elf *elf = image_elf(image);
	struct decoded decoded, first;
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		return;

	GHashTable *slots = slots_of(image);
	uint64_t end = resolver + MIN(size, LONGEST_RESOLVER);

	for (uint64_t pc = resolver; pc < end && decode_at(image, pc, &decoded);
	     pc += decoded.instruction.length) {
		uint64_t target = loaded_address(&decoded, pc, slots, header.e_type == ET_EXEC);

		if (target && decode_at(image, target, &first))
			g_array_append_val(targets, target);
	}
}
