/* OpenMP offload, for the CPU as the device. */
#include "../misuse.h"

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

#define LARGE (5 << 20)

static double *on_device;

static void correct(void)
{
	double first[100], second[100], sum = 0, scale[3] = {1, 2, 3};

	for (int round = 0; round < 4; round++) {
#pragma omp target data map(alloc : first [0:100])
		{
#pragma omp target map(from : second [0:100]) firstprivate(scale)
			for (int i = 0; i < 100; i++)
				first[i] = second[i] = i * scale[1];
#pragma omp target map(to : second [0:100]) map(tofrom : sum)
			for (int i = 0; i < 100; i++)
				sum += first[i] + second[i];
		}
	}
	CHECK(sum == 4 * 4 * 4950);
}

static void overrun(void)
{
	double *first = calloc(200, sizeof(double)), *second = calloc(200, sizeof(double)), sum = 0;

	SAY("%p", (void *)second);
#pragma omp target map(to : first [0:100], second [0:100]) map(tofrom : sum) /* @overrun */
	sum = first[99] + second[103];
	(void)sum;
}

static void stale(void)
{
	double *field = malloc(LARGE * sizeof(*field)), *pointer; /* @field */

	SAY("%p", (void *)field);
#pragma omp target enter data map(alloc : field [0:LARGE])
#pragma omp target data use_device_ptr(field)
	pointer = field;
#pragma omp target exit data map(delete : field [0:LARGE]) /* @unmap */
#pragma omp target is_device_ptr(pointer)		   /* @stale */
	pointer[1000] = 1;
}

static void host_access(void)
{
	double *field = calloc(100, sizeof(*field));

#pragma omp target data map(to : field [0:100]) use_device_ptr(field)
	{
		on_device = field;
		on_device[5] = 1; /* @host_access */
	}
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(correct),
		SCENARIO(overrun),
		SCENARIO(stale),
		SCENARIO(host_access),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
