/*
 * Stands in for a GPU's runtime, under CUDA's names or with -DHIP under HIP's, and uses it wrongly.
 * As with the real ones, the host cannot touch device memory, and a kernel's fault is told later.
 */
#include "../misuse.h"

#ifdef HIP
#define API(name) hip##name
#define DRIVER(name) hipModule##name
#define LAUNCH_BY_HANDLE hipModuleLaunchKernel
#else
#define API(name) cuda##name
#define DRIVER(name) cuModule##name
#define LAUNCH_BY_HANDLE cuLaunchKernel
#endif

#define ILLEGAL_ADDRESS 700

// NOLINTBEGIN(clang-analyzer-*)

static char *pool;
static void *own_state;
static int status;

APART int API(Malloc)(void **pointer, size_t size)
{
	pool = pool ?: map_pages(4096, PROT_NONE);
	CHECK(posix_memalign(&own_state, 64, 100) == 0);
	*pointer = pool;
	pool += size + 65536;
	return status;
}

APART int API(MallocManaged)(void **pointer, size_t size)
{
	*pointer = map_pages(size / PAGE + 1, PROT_READ | PROT_WRITE);
	return status;
}

APART int API(Free)(void *pointer)
{
	return pointer ? status : 0;
}

APART int API(Memcpy)(void *to, const void *from, size_t size)
{
	return to && from && size ? status : 1;
}

APART int API(LaunchKernel)(void (*kernel)(void))
{
	return !kernel;
}

APART int DRIVER(GetFunction)(void **function, void *module, const char *name)
{
	*function = strdup(name);
	return module != NULL;
}

APART int LAUNCH_BY_HANDLE(void *function)
{
	return !function;
}

APART int API(DeviceSynchronize)(void)
{
	return status;
}

APART void scale_rows(void)
{
	SAY("never");
}

float weights[1000];

/* The pointer does not outlive this call where the runtime has put it. */
APART static char *allocate(size_t size)
{
	void *pointer;

	CHECK(API(Malloc)(&pointer, size) == 0); /* @allocate */
	return pointer;
}

static char *prepare(void)
{
	char *unused = allocate(100), *copy = allocate(sizeof(weights));
	void *kernel, *managed;

	CHECK(API(MallocManaged)(&managed, 10) == 0 && API(Free)(managed) == 0 &&
	      API(Free)(unused) == 0);
	CHECK(API(Memcpy)(copy, weights, sizeof(weights)) == 0);
	CHECK(API(LaunchKernel)(scale_rows) == 0); /* @first_launch */
	CHECK(DRIVER(GetFunction)(&kernel, NULL, "sum_columns") == 0);
	CHECK(LAUNCH_BY_HANDLE(kernel) == 0); /* @second_launch */
	SAY("%p %p", (void *)copy, (void *)weights);
	return copy;
}

static void host_access(void)
{
	*(volatile char *)(prepare() + 40) = 1;
}

static void kernel_fault(void)
{
	prepare();
	status = ILLEGAL_ADDRESS;
	CHECK(API(DeviceSynchronize)() == ILLEGAL_ADDRESS); /* @synchronize */
	CHECK(API(DeviceSynchronize)() == ILLEGAL_ADDRESS);
}

static void runtime_abort(void)
{
	prepare();
	abort();
}

// NOLINTEND(clang-analyzer-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(host_access),
		SCENARIO(kernel_fault),
		SCENARIO(runtime_abort),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
