#include "daemon/worker/engines/x86/sample/proof.h"

#include "common/cleanup.h"
#include "daemon/worker/engines/perf/ring.h"
#include "daemon/worker/engines/x86/sample/precise.h"
#include "daemon/worker/ptrace/state/maps.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#define FREQUENCY 20000
#define SAMPLES_NEEDED 16 /* of loads and of stores, from each event that takes them */
#define PATIENCE_NS 100000000
#define TURNS_PER_ROUND 50000
#define RING_BYTES (4 * PAGE_BYTES)
#define STACK_BYTES 64

/* Two loads, then two stores. Access i is at i * STRIDE, so that none waits for another. */
#define ACCESSES 4
#define STRIDE (PAGE_BYTES + 64)

struct loop {
	uint64_t pcs[ACCESSES];
	unsigned vector_size; /* of the odd accesses; the even ones have 8 bytes */
};

/*
 * The accesses are neighbours, so that a skid of one instruction gives a wrong address. Two are as
 * wide as the CPU allows: one that splits them might give the address of the second half.
 */
#define DEFINE_LOOP(name, size, move, vector, ending)                                       \
	static G_GNUC_NO_INLINE struct loop name(void *data)                                \
	{                                                                                   \
		struct loop loop = {.vector_size = (size)};                                 \
		uint64_t turns = TURNS_PER_ROUND;                                           \
                                                                                            \
		__asm__ volatile("0: mov (%[data]), %%rax\n"                                \
				 "1: " move " %c[stride](%[data]), %%" vector "\n"          \
				 "2: mov %%rax, 2 * %c[stride](%[data])\n"                  \
				 "3: " move " %%" vector ", 3 * %c[stride](%[data])\n"      \
				 "dec %[turns]; jnz 0b; " ending "\n"                       \
				 "lea 0b(%%rip), %0; lea 1b(%%rip), %1\n"                   \
				 "lea 2b(%%rip), %2; lea 3b(%%rip), %3"                     \
				 : "=r"(loop.pcs[0]), "=r"(loop.pcs[1]), "=r"(loop.pcs[2]), \
				   "=r"(loop.pcs[3]), [turns] "+r"(turns)                   \
				 : [data] "r"(data), [stride] "i"(STRIDE)                   \
				 : "rax", "xmm0", "cc", "memory");                          \
		return loop;                                                                \
	}

DEFINE_LOOP(run_sse, 16, "movdqa", "xmm0", "")
DEFINE_LOOP(run_avx, 32, "vmovdqa", "ymm0", "vzeroupper")
DEFINE_LOOP(run_avx512, 64, "vmovdqa64", "zmm0", "vzeroupper")

struct proof {
	const struct pmu *pmu;
	uint8_t *data;
	struct loop loop;
	struct perf_ring ring;
	unsigned opened;
	struct {
		int fd;
		uint64_t id;
		unsigned loads, stores; /* that were right */
	} events[PMU_MAX_EVENTS];
	union record_buffer buffer;
};

static bool open_events(struct proof *proof, struct gate *gate, GError **error)
{
	for (unsigned i = 0; i < proof->pmu->event_count; i++) {
		struct perf_event_attr wanted = precise_event(proof->pmu, i, FREQUENCY);
		int leader = precise_is_led(proof->pmu, i) ? proof->events[i - 1].fd : -1;

		wanted.sample_stack_user = STACK_BYTES;
		record_request_basics(&wanted);

		int fd = proof->events[i].fd =
			gate_open_own_perf_event(gate, &wanted, leader, error);

		if (fd < 0)
			return false;
		proof->opened++;
		if (!(i == 0 ? perf_ring_map(&proof->ring, fd, RING_BYTES)
			     : ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, proof->events[0].fd) == 0) ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &proof->events[i].id) < 0)
			return fail_errno(error, "it gets no buffer");
	}
	for (unsigned i = 0; i < proof->opened; i++)
		ioctl(proof->events[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	return true;
}

/* False if the sample would have put a wrong access in a trace. */
static bool judge(struct proof *proof, unsigned event, struct perf_sample *sample)
{
	struct x86_instruction instruction;
	struct observed observed;
	size_t i = 0;

	while (i < ACCESSES && proof->loop.pcs[i] != sample->pc)
		i++;
	/* No other instruction touches the data. */
	if (i == ACCESSES)
		return !sample->is_exact ||
		       sample->address - (uintptr_t)proof->data >= (size_t)ACCESSES * STRIDE;
	if (x86_decode((const uint8_t *)sample->pc, X86_MAX_LENGTH, sample->pc, &instruction) !=
		    X86_DECODED ||
	    !precise_access(&proof->pmu->events[event], sample, &instruction, &observed))
		return true;

	bool is_store = i >= ACCESSES / 2;

	++*(is_store ? &proof->events[event].stores : &proof->events[event].loads);
	return observed.accesses[0].address == (uintptr_t)proof->data + i * STRIDE &&
	       observed.accesses[0].kind == (is_store ? TRACERD_WRITE : TRACERD_READ) &&
	       observed.accesses[0].size == (i % 2 ? proof->loop.vector_size : sizeof(uint64_t));
}

static bool judge_ring(struct proof *proof)
{
	struct perf_ring *ring = &proof->ring;
	struct perf_sample sample;

	for (uint64_t head = perf_ring_head(ring); ring->tail < head; perf_ring_advance(ring)) {
		if (!record_parse_sample(perf_ring_record(ring, ring->tail, &proof->buffer),
					 SAMPLE_BASIC_FIELDS | SAMPLE_PRECISE_FIELDS, &sample))
			continue;
		for (unsigned i = 0; i < proof->opened; i++)
			if (proof->events[i].id == sample.id && !judge(proof, i, &sample))
				return false;
	}
	return true;
}

/* What some event has yet to show enough of, or NULL. */
static const char *missing(const struct proof *proof)
{
	for (unsigned i = 0; i < proof->opened; i++) {
		unsigned operations = proof->pmu->events[i].operations;

		if (operations & PERF_MEM_OP_LOAD && proof->events[i].loads < SAMPLES_NEEDED)
			return "loads";
		if (operations & PERF_MEM_OP_STORE && proof->events[i].stores < SAMPLES_NEEDED)
			return "stores";
	}
	return NULL;
}

static uint64_t cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void move_to_next_cpu(const cpu_set_t *allowed, unsigned *cpu)
{
	cpu_set_t only = {0};

	do
		*cpu = (*cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(*cpu, allowed));
	CPU_SET(*cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
}

static bool run_rounds(struct proof *proof, GError **error)
{
	const struct pmu_event *events = proof->pmu->events;
	uint64_t deadline = cpu_time_ns() + PATIENCE_NS;
	bool is_right = true;
	unsigned cpu = 0;
	cpu_set_t allowed;
	/* A hybrid CPU's events each count on one kind of core. It has far fewer than CPU_SETSIZE.
	 */
	bool tours = events[0].attr.type != events[proof->opened - 1].attr.type &&
		     sched_getaffinity(0, sizeof(allowed), &allowed) == 0;

	while (is_right && missing(proof) && cpu_time_ns() < deadline) {
		if (tours)
			move_to_next_cpu(&allowed, &cpu);
		proof->loop = (__builtin_cpu_supports("avx512f") ? run_avx512
			       : __builtin_cpu_supports("avx")	 ? run_avx
								 : run_sse)(proof->data);
		is_right = judge_ring(proof);
	}
	if (tours)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	if (!is_right)
		return fail(error, ERROR_UNSUPPORTED,
			    "it gave a wrong instruction or address for a known access");
	return !missing(proof) ||
	       fail(error, ERROR_UNSUPPORTED, "it gave too few exact samples of known %s%s",
		    missing(proof), tours ? " on one kind of core" : "");
}

bool proof_passes(struct gate *gate, const struct pmu *pmu, GError **error)
{
	size_t size = (size_t)ACCESSES * STRIDE;
	struct proof proof = {
		.pmu = pmu,
		.data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0),
	};

	if (proof.data == MAP_FAILED)
		return fail_errno(error, "there is no memory to test it on");

	bool passes = open_events(&proof, gate, error) && run_rounds(&proof, error);

	perf_ring_unmap(&proof.ring);
	while (proof.opened)
		close(proof.events[--proof.opened].fd);
	munmap(proof.data, size);
	return passes;
}
