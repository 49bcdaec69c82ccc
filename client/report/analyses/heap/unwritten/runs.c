/* What instructions do to unwritten bytes. Most touch none, and only need their accesses looked at.
 */
#include "client/report/analyses/heap/unwritten/state.h"

/* Below the stack pointer, a function may keep data without making room. */
#define RED_ZONE_BYTES 128
/* With the state of AMX, and room to grow. */
#define SIGNAL_FRAME_BYTES 16384
#define LARGEST_ALLOCA (UINT64_C(1) << 30)
#define MOST_WRITES_SINCE 4096
#define VARYING_ACCESSES UINT8_MAX

/* An instruction of a block. */
struct step {
	uint64_t registers; /* all that it reads or writes */
	uint8_t accesses, stack;
	int32_t stack_step;
	const struct effect *effect;
};

/* Its accesses. */
struct accesses {
	const struct tracerd_record *first, *end;
};

static const struct effect *effect_of(struct unwritten *unwritten,
				      const struct tracerd_instruction *instruction)
{
	struct effect **effect = DENSE_AT(&unwritten->effects, struct effect *, instruction->index);

	if (!*effect && !effect_decode(instruction->bytes, instruction->length,
				       *effect = SCOPE_NEW(struct effect, 1)))
		(*effect)->writes = UINT64_MAX;
	return *effect;
}

static uint32_t fixed_count(const struct tracerd_block *block, uint32_t instructions)
{
	const uint32_t *count = instructions ? block->fixed[instructions - 1].count : NULL;

	return count ? count[0] + count[1] + count[2] + count[3] : 0;
}

/* clang makes room by way of another register. */
static bool loads_own_copy(const struct step *steps, unsigned number)
{
	const struct effect *load = steps[number].effect;

	while (load->action == ACT_COPY && load->a.type == AT_REGISTER && number--) {
		const struct effect *earlier = steps[number].effect;

		if (earlier->action == ACT_COPY && earlier->to.type == AT_REGISTER &&
		    earlier->to.reg == load->a.reg)
			return earlier->a.reg == X86_RSP;
	}
	return false;
}

static G_GNUC_NO_INLINE const struct step *make_steps(struct unwritten *unwritten,
						      const struct tracerd_block *block)
{
	struct step *steps = SCOPE_NEW(struct step, block->count);

	for (unsigned i = 0; i < block->count; i++) {
		const struct tracerd_instruction *instruction = block->instructions[i];
		const struct effect *effect = effect_of(unwritten, instruction);
		uint32_t accesses = fixed_count(block, i + 1) - fixed_count(block, i);
		bool varies = instruction->flags & ~TRACERD_INSTRUCTION_LOCKED ||
			      (!accesses && effect->action == ACT_OTHER &&
			       (effect->base != X86_NO_GPR || effect->addressing));

		steps[i] = (struct step){effect->reads | effect->writes,
					 varies ? VARYING_ACCESSES : accesses, effect->stack,
					 effect->stack_step, effect};
		if (effect->saves_vectors || effect->restores_vectors)
			steps[i].registers |= ALL_VECTORS | SAVED_VECTORS;
		if (effect->stack == STACK_LOADED && loads_own_copy(steps, i))
			steps[i].stack = STACK_GROWN;
	}
	return *DENSE_AT(&unwritten->blocks, const struct step *, block->index) = steps;
}

static const struct tracerd_record *access_of(struct accesses accesses, enum tracerd_kind kind)
{
	for (const struct tracerd_record *access = accesses.first; access < accesses.end; access++)
		if (access->kind == kind)
			return access;
	return NULL;
}

static struct taint register_taint(const struct tainted_thread *thread, unsigned reg)
{
	return thread->tainted & REGISTER_BIT(reg) ? thread->registers[reg] : (struct taint){0};
}

static void set_register(struct tainted_thread *thread, unsigned reg, struct taint taint)
{
	thread->registers[reg] = taint;
	thread->tainted =
		(thread->tainted & ~REGISTER_BIT(reg)) | (taint.mask ? REGISTER_BIT(reg) : 0);
}

/* What a string routine reads is judged by its meaning, and what the kernel has put on the stack is
 * written. */
static struct taint load(struct unwritten *unwritten, const struct tracerd_record *access)
{
	struct taint taint = {0};

	if (!access || unwritten->thread->routine_sp || unwritten->thread->interrupted_sp)
		return taint;
	taint.mask = shadow_load(unwritten->shadow, access->address,
				 MIN(access->size, SHADOW_MOST_BYTES), &taint.origin);
	if (taint.mask)
		note_doubt(unwritten, access->address + __builtin_ctzll(taint.mask), taint.origin);
	return taint;
}

static struct taint fetch(struct unwritten *unwritten, struct effect_place place,
			  struct accesses accesses, bool by_byte)
{
	bool is_by_byte = place.type == AT_MEMORY || place.reg >= FIRST_VECTOR;
	struct taint taint =
		place.type == AT_MEMORY	    ? load(unwritten, access_of(accesses, TRACERD_READ))
		: place.type == AT_REGISTER ? register_taint(unwritten->thread, place.reg)
					    : (struct taint){0};

	taint.zeros = place.shift ? 0 : taint.zeros;
	taint.mask = taint.mask >> place.shift &
		     low_bits(is_by_byte ? place.size : (size_t)8 * place.size);
	if (is_by_byte != by_byte)
		taint.mask = by_byte ? bytes_of_bits(taint.mask) : bits_of_bytes(taint.mask);
	return taint;
}

static void note_write(struct unwritten *unwritten, const struct tracerd_record *access)
{
	struct tainted_thread *thread = unwritten->thread;

	if (thread->grown_from - access->address >= LARGEST_ALLOCA)
		return;
	g_array_append_val(thread->writes_since,
			   ((struct unwritten_span){access->address, access->size, 0}));
	if (thread->writes_since->len == MOST_WRITES_SINCE)
		thread->grown_from = 0;
}

/* A write of four bytes clears the rest of a general register, and a shorter one leaves it. */
static void put(struct unwritten *unwritten, struct effect_place place, struct accesses accesses,
		struct taint taint, bool by_byte, struct taint before)
{
	const struct tracerd_record *access = access_of(accesses, TRACERD_WRITE);
	bool is_by_byte = place.type == AT_MEMORY || place.reg >= FIRST_VECTOR;
	uint64_t all = low_bits(is_by_byte ? place.size : (size_t)8 * place.size);

	if (is_by_byte != by_byte)
		taint.mask = by_byte ? bits_of_bytes(taint.mask) : bytes_of_bits(taint.mask);
	taint.mask = (taint.mask & all) << place.shift;
	if (place.type == AT_MEMORY && access && taint.mask) {
		shadow_store(unwritten->shadow, access->address,
			     MIN(access->size, SHADOW_MOST_BYTES), taint.mask, taint.origin);
	} else if (place.type == AT_REGISTER) {
		if (!is_by_byte && place.size < sizeof(uint32_t))
			taint = (struct taint){taint.mask | (before.mask & ~(all << place.shift)),
					       taint.mask ? taint.origin : before.origin,
					       place.shift ? 0 : MIN(taint.zeros, place.size)};
		set_register(unwritten->thread, place.reg, taint);
	}
}

static void check_registers(struct unwritten *unwritten,
			    const struct tracerd_instruction *instruction, uint64_t set,
			    const char *use)
{
	struct tainted_thread *thread = unwritten->thread;

	if (!(set &= thread->tainted))
		return;
	if (!thread->routine_sp)
		report_use(unwritten, use, instruction, NULL,
			   thread->registers[__builtin_ctzll(set)].origin);
	clear_registers(thread, set);
}

static void apply_writes(struct unwritten *unwritten, struct accesses accesses)
{
	for (const struct tracerd_record *access = accesses.first; access < accesses.end;
	     access++) {
		if (access->kind != TRACERD_WRITE)
			continue;
		mark_written(unwritten, access->address, access->size);
		if (unwritten->thread->grown_from)
			note_write(unwritten, access);
	}
}

static void move_string(struct unwritten *unwritten, struct accesses accesses)
{
	const struct tracerd_record *from = access_of(accesses, TRACERD_READ),
				    *to = access_of(accesses, TRACERD_WRITE);

	unwritten->spans->len = 0;
	/* A copy forwards onto itself repeats its first bytes. */
	if (from && to && !unwritten->thread->routine_sp &&
	    to->address - from->address >= from->size)
		shadow_list(unwritten->shadow, from->address, MIN(from->size, to->size),
			    unwritten->spans, SIZE_MAX);
	apply_writes(unwritten, accesses);
	for (unsigned i = 0; from && to && i < unwritten->spans->len; i++) {
		const struct unwritten_span *span =
			&g_array_index(unwritten->spans, struct unwritten_span, i);

		note_doubt(unwritten, from->address + span->offset, span->origin);
		shadow_fill(unwritten->shadow, to->address + span->offset, span->size,
			    span->origin);
	}
}

/* The loader does this with a call's arguments, while it binds the function. */
static void move_vectors(struct tainted_thread *thread, bool saves, struct accesses accesses)
{
	uint64_t area = UINT64_MAX;

	for (const struct tracerd_record *access = accesses.first; access < accesses.end; access++)
		area = MIN(area, access->address);
	for (unsigned i = 0; i < VECTOR_ARGUMENTS; i++)
		if (saves)
			thread->saved_vectors[i] = register_taint(thread, FIRST_VECTOR + i);
		else if (thread->tainted & SAVED_VECTORS && area == thread->saved_at)
			set_register(thread, FIRST_VECTOR + i, thread->saved_vectors[i]);
	thread->saved_at = area;
	thread->tainted =
		saves ? thread->tainted | SAVED_VECTORS : thread->tainted & ~SAVED_VECTORS;
}

static G_GNUC_NO_INLINE void apply(struct unwritten *unwritten, const struct effect *effect,
				   const struct tracerd_instruction *instruction,
				   struct accesses accesses)
{
	struct tainted_thread *thread = unwritten->thread;
	bool by_byte = effect_is_by_byte(effect);

	if (accesses.first < accesses.end)
		check_registers(unwritten, instruction, effect->addressing, "address");
	if (effect->action == ACT_BRANCH)
		check_registers(unwritten, instruction, REGISTER_BIT(FLAGS_REGISTER), "branch");

	struct taint a = fetch(unwritten, effect->a, accesses, by_byte),
		     b = fetch(unwritten, effect->b, accesses, by_byte);
	struct taint before = register_taint(thread, effect->to.reg);
	struct outcome outcome = {0};

	if (a.mask | b.mask | (thread->tainted & REGISTER_BIT(FLAGS_REGISTER)))
		outcome = taint_apply(effect, a, b, register_taint(thread, FLAGS_REGISTER));
	if (effect->action == ACT_JUMP && a.mask)
		report_use(unwritten, "address", instruction, NULL, a.origin);
	(effect->action == ACT_MOVE_STRING ? move_string : apply_writes)(unwritten, accesses);
	clear_registers(thread, effect->writes);
	if (effect->to.type && outcome.result.mask | before.mask)
		put(unwritten, effect->to, accesses, outcome.result, by_byte, before);
	if (effect->action == ACT_EXCHANGE)
		put(unwritten, effect->b, accesses, a, by_byte, (struct taint){0});
	if (effect->writes & REGISTER_BIT(FLAGS_REGISTER))
		set_register(thread, FLAGS_REGISTER, outcome.flags);
	if (effect->saves_vectors || effect->restores_vectors)
		move_vectors(thread, effect->saves_vectors, accesses);
}

/* It has been unknown since an alloca, or since a signal. */
static G_GNUC_NO_INLINE void find_stack(struct unwritten *unwritten, uint64_t sp)
{
	struct tainted_thread *thread = unwritten->thread;

	if (thread->interrupted_sp)
		shadow_fill(unwritten->shadow, sp,
			    MIN(thread->interrupted_sp - RED_ZONE_BYTES - sp, SIGNAL_FRAME_BYTES),
			    0);
	if (thread->grown_from && thread->grown_from - sp < LARGEST_ALLOCA) {
		g_array_append_val(thread->writes_since,
				   ((struct unwritten_span){.offset = thread->grown_from}));
		SORT_BY(thread->writes_since, struct unwritten_span, offset);
		FOR_EACH (const struct unwritten_span, write, thread->writes_since) {
			if (write->offset > sp)
				mark_unwritten(unwritten, sp, write->offset - sp, thread->grown_by);
			sp = MAX(sp, write->offset + write->size);
		}
	}
	thread->interrupted_sp = thread->grown_from = 0;
}

static void move_stack(struct unwritten *unwritten, const struct step *step,
		       const struct tracerd_instruction *instruction)
{
	struct tainted_thread *thread = unwritten->thread;
	uint64_t old = thread->sp;

	if (step->stack == STACK_GROWN && old) {
		thread->grown_from = old;
		thread->grown_by = origin_of_frame(unwritten, instruction);
		thread->writes_since->len = 0;
	} else if (step->stack == STACK_LOADED) {
		thread->grown_from = 0;
	}
	if (!old || step->stack >= STACK_GROWN) {
		thread->sp = 0;
		return;
	}
	thread->sp = step->stack == STACK_MOVED ? old + step->stack_step
						: old & (uint64_t)(int64_t)step->stack_step;
	if (thread->sp < old)
		mark_unwritten(unwritten, thread->sp - RED_ZONE_BYTES, old - thread->sp,
			       origin_of_frame(unwritten, instruction));
}

static inline void follow_stack(struct unwritten *unwritten, const struct step *step,
				const struct tracerd_instruction *instruction,
				struct accesses accesses)
{
	struct tainted_thread *thread = unwritten->thread;

	if (step->stack != STACK_AT_ACCESS) {
		move_stack(unwritten, step, instruction);
		return;
	}
	if (accesses.first == accesses.end)
		return;

	uint64_t address = accesses.end[-1].address;

	if (G_UNLIKELY(thread->grown_from | thread->interrupted_sp))
		find_stack(unwritten, address + step->stack_step);
	thread->sp = address + step->stack_step;
	thread->is_entering = x86_is_call(instruction->branch);
	if (instruction->branch == TRACERD_BRANCH_RETURN && address >= thread->routine_sp &&
	    thread->routine_sp) {
		thread->routine_sp = 0;
		clear_registers(thread, REGISTER_BIT(X86_RAX));
	}
}

/* Returns false if it has met something unwritten. The writes so far may be applied again. */
static inline bool apply_plainly(struct unwritten *unwritten, struct accesses accesses)
{
	for (const struct tracerd_record *access = accesses.first; access < accesses.end;
	     access++) {
		struct shadow_region *region = shadow_region(unwritten->shadow, access->address);
		bool is_written = shadow_is_written(region, access->address, access->size);

		if (access->kind != TRACERD_WRITE) {
			if (!is_written)
				return false;
		} else if (!is_written) {
			mark_written(unwritten, access->address, access->size);
		} else if (unwritten->is_shared) {
			note_writer(unwritten, region, access->address);
		}
	}
	return true;
}

void unwritten_take_run(struct unwritten *unwritten, const struct tracerd_record *run,
			const struct tracerd_record *end)
{
	const struct tracerd_block *block = run->block;
	const struct step *steps = *DENSE_AT(&unwritten->blocks, const struct step *, block->index)
					   ?: make_steps(unwritten, block);
	struct tainted_thread *thread = unwritten->thread;
	struct accesses accesses = {run + 1, run + 1};
	const uint64_t count = run->size;

	/* The function itself, and not the stub that leads there, is the origin. */
	if (thread->is_entering &&
	    block->instructions[count - 1]->branch != TRACERD_BRANCH_INDIRECT_JUMP) {
		thread->is_entering = false;
		if (thread->sp && !thread->routine_sp)
			mark_unwritten(unwritten, thread->sp - RED_ZONE_BYTES, RED_ZONE_BYTES,
				       origin_of_frame(unwritten, block->instructions[0]));
	}
	for (size_t i = 0; i < count; i++) {
		const struct step *step = &steps[i];

		if (!((step->registers & thread->tainted) | step->accesses | step->stack))
			continue;
		accesses.first = accesses.end;
		if (G_LIKELY(step->accesses != VARYING_ACCESSES))
			accesses.end = MIN(accesses.end + step->accesses, end);
		else
			while (accesses.end < end && record_is_access(accesses.end) &&
			       accesses.end->instruction == block->instructions[i])
				accesses.end++;
		if ((step->registers & thread->tainted) | thread->grown_from ||
		    !apply_plainly(unwritten, accesses))
			apply(unwritten, step->effect, block->instructions[i], accesses);
		if (step->stack)
			follow_stack(unwritten, step, block->instructions[i], accesses);
	}
	if (block->instructions[count - 1]->branch == TRACERD_BRANCH_SYSCALL)
		thread->last_syscall = block->instructions[count - 1];
}
