/* libunwind's remote interface, fed with unwind tables from files and a stack from the caller. */
#include "client/symbols/image.h"

#include <dwarf.h>
#include <libunwind.h>

/* Exported for this very use, as by perf, but declared only in libunwind's private headers. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			       unw_proc_info_t *info, int need_unwind_info, void *argument);

/* Where libunwind is told that an index of our own making lies. No target has this address. */
#define OWN_INDEX_ADDRESS (UINT64_C(1) << 62)
#define RED_ZONE_SIZE 128

struct walk {
	struct module_set *set;
	const struct unwind_input *input;
	struct user_regs_struct registers;
	const GArray *own_index;
};

struct index_header {
	uint8_t version, frames_encoding, count_encoding, table_encoding;
	int32_t frames;
	uint32_t count;
};

static bool use_file_index(struct module *module, unw_dyn_info_t *table)
{
	Elf *elf = image_elf(module->image);
	struct index_header header;
	GElf_Phdr segment;
	unsigned flags;
	size_t size;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		const uint8_t *bytes =
			segment.p_type == PT_GNU_EH_FRAME
				? image_bytes(module->image, segment.p_vaddr, &size, &flags)
				: NULL;

		if (!bytes || size < sizeof(header))
			continue;
		memcpy(&header, bytes, sizeof(header));
		/* What every linker writes, and all that libunwind can search. */
		if (header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
		    header.count_encoding != DW_EH_PE_udata4 ||
		    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
			return false;
		table->u.rti.segbase = module->bias + segment.p_vaddr;
		table->u.rti.table_data = table->u.rti.segbase + sizeof(header);
		table->u.rti.table_len = header.count;
		return true;
	}
	return false;
}

/* A static program can lack .eh_frame_hdr. */
static bool use_own_index(struct walk *walk, struct module *module, unw_dyn_info_t *table)
{
	const struct frame_index *index = image_frame_index(module->image);

	walk->own_index = index->entries;
	table->u.rti.segbase = module->bias + index->address;
	table->u.rti.table_data = OWN_INDEX_ADDRESS;
	table->u.rti.table_len = index->entries->len;
	return index->entries->len > 0;
}

static struct module *code_module(const struct module_set *set, uint64_t pc)
{
	struct module *module = module_set_find(set, pc);

	return module && pc >= module->code_start && pc < module->code_end ? module : NULL;
}

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	struct walk *walk = argument;
	struct module *module = code_module(walk->set, pc);
	unw_dyn_info_t table = {.format = UNW_INFO_FORMAT_REMOTE_TABLE};

	if (!module || (!use_file_index(module, &table) && !use_own_index(walk, module, &table)))
		return -UNW_ENOINFO;
	table.start_ip = module->code_start;
	table.end_ip = module->code_end;
	return search_unwind_table(space, pc, &table, info, need_unwind_info, argument);
}

static bool copy_word(const void *bytes, size_t size, uint64_t offset, unw_word_t *word)
{
	if (size < sizeof(*word) || offset > size - sizeof(*word))
		return false;
	memcpy(word, (const char *)bytes + offset, sizeof(*word));
	return true;
}

static bool read_word(struct walk *walk, uint64_t address, unw_word_t *word)
{
	const struct unwind_input *input = walk->input;
	const GArray *index = walk->own_index;

	if (copy_word(input->stack, input->stack_size, address - input->registers->rsp, word) ||
	    (index && copy_word(index->data, index->len * sizeof(struct frame_entry),
				address - OWN_INDEX_ADDRESS, word)))
		return true;

	struct module *module = module_set_find(walk->set, address);
	unsigned flags = PF_W;
	size_t size = 0;
	const uint8_t *bytes =
		module ? image_bytes(module->image, address - module->bias, &size, &flags) : NULL;

	if ((flags & PF_W) && input->read &&
	    input->read(input->context, address, word, sizeof(*word)))
		return true;
	/* Writable data too: libunwind reads each C++ frame's personality, and never uses it. */
	*word = 0;
	if (bytes)
		memcpy(word, bytes, MIN(size, sizeof(*word)));
	return bytes != NULL;
}

static int access_memory(G_GNUC_UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *word,
			 int write, void *argument)
{
	struct walk *walk = argument;

	if (write)
		return -UNW_EINVAL;
	if (read_word(walk, address, word))
		return 0;
	/*
	 * In an epilogue the tables still place registers that were popped below the stack
	 * pointer, where no copy reaches. Each has its value back by then, and only rbp matters
	 * for finding frames.
	 */
	if (walk->input->registers->rsp - address - 1 < RED_ZONE_SIZE) {
		*word = walk->registers.rbp;
		return 0;
	}
	return -UNW_EINVAL;
}

static int access_register(G_GNUC_UNUSED unw_addr_space_t space, unw_regnum_t number,
			   unw_word_t *word, int write, void *argument)
{
	const struct user_regs_struct *r = &((struct walk *)argument)->registers;
	const uint64_t values[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
				   r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
				   r->r12, r->r13, r->r14, r->r15, r->rip};

	if (write || (unsigned)number >= G_N_ELEMENTS(values))
		return -UNW_EBADREG;
	*word = values[number];
	return 0;
}

static void release_nothing(G_GNUC_UNUSED unw_addr_space_t space,
			    G_GNUC_UNUSED unw_proc_info_t *info, G_GNUC_UNUSED void *argument)
{
}

static int no_dynamic_tables(G_GNUC_UNUSED unw_addr_space_t space, G_GNUC_UNUSED unw_word_t *list,
			     G_GNUC_UNUSED void *argument)
{
	return -UNW_ENOINFO;
}

static unw_addr_space_t unwinder_new(void)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_procedure,
		.put_unwind_info = release_nothing,
		.get_dyn_info_list_addr = no_dynamic_tables,
		.access_mem = access_memory,
		.access_reg = access_register,
	};
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);

	if (!space)
		g_error("out of memory");
	unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
	return space;
}

void unwinder_free(unw_addr_space_t unwinder)
{
	unw_destroy_addr_space(unwinder);
}

/* After a call through a bad pointer there is no code at rip, and the caller is on top. */
static bool undo_wild_call(struct walk *walk)
{
	const struct unwind_input *input = walk->input;
	uint64_t pc = walk->registers.rip;
	unw_word_t caller;
	uint8_t byte;
	bool is_wild =
		pc < PAGE_SIZE || (input->read && !input->read(input->context, pc, &byte, 1));

	if (code_module(walk->set, pc) || !is_wild ||
	    !read_word(walk, walk->registers.rsp, &caller) || !code_module(walk->set, caller - 1))
		return false;
	walk->registers.rip = caller - 1;
	walk->registers.rsp += sizeof(caller);
	return true;
}

static void keep_stack_pointer(const struct unwind_input *input, size_t frame, uint64_t pointer)
{
	if (input->stack_pointers)
		input->stack_pointers[frame] = pointer;
}

static void keep_registers(const struct unwind_input *input, size_t frame, unw_cursor_t *cursor)
{
	/* rbx, rbp, rsp and r12 to r15. The tables say nothing of those that a call destroys. */
	const unsigned preserved = 0xf0c8;

	for (int number = 0; input->frame_registers && number < FRAME_REGISTERS; number++) {
		unw_word_t value = 0;

		if (!frame || preserved >> number & 1)
			unw_get_reg(cursor, number, &value);
		input->frame_registers[frame][number] = value;
	}
}

size_t module_set_unwind(struct module_set *set, const struct unwind_input *input, uint64_t *pcs,
			 size_t capacity)
{
	struct walk walk = {.set = set, .input = input, .registers = *input->registers};
	unw_cursor_t cursor;
	unw_word_t pc, sp;
	size_t count = 0;

	if (capacity == 0)
		return 0;
	keep_stack_pointer(input, count, walk.registers.rsp);
	pcs[count++] = walk.registers.rip;
	if (count < capacity && undo_wild_call(&walk)) {
		keep_stack_pointer(input, count, walk.registers.rsp);
		pcs[count++] = walk.registers.rip + 1;
	}
	if (!set->unwinder)
		set->unwinder = unwinder_new();
	if (unw_init_remote(&cursor, set->unwinder, &walk) < 0)
		return count;
	keep_registers(input, count - 1, &cursor);
	while (count < capacity && unw_step(&cursor) > 0 &&
	       unw_get_reg(&cursor, UNW_REG_IP, &pc) == 0 && pc != 0 &&
	       unw_get_reg(&cursor, UNW_REG_SP, &sp) == 0) {
		keep_stack_pointer(input, count, sp);
		keep_registers(input, count, &cursor);
		/* It tells of the frame that the last step left. */
		pcs[count++] = pc + (unw_is_signal_frame(&cursor) > 0);
	}
	/* Without tables libunwind follows rbp, which is right only if it leads to real code. */
	while (count > 1 && !code_module(set, pcs[count - 1] - 1))
		count--;
	return count;
}
