/* Allocates from OpenMP in parallel; if asked, it then gives a device's block to free. */
#include "misuse.h"

#include <omp.h>

int main(int argc, char **argv)
{
	(void)argv;
	do {
#pragma omp parallel for num_threads(3) schedule(dynamic)
		for (size_t i = 1; i < 200; i++) {
			void *block = omp_alloc(8 * i, omp_default_mem_alloc),
			     *plain = malloc(8 * i);

			fill(block, i);
			fill(plain, i);
			omp_free(block, omp_default_mem_alloc);
			free(plain);
		}
		SAY("ready");
	} while (await_line());
	if (argc > 1) {
		void *block = omp_target_alloc(72, omp_get_initial_device()); /* @target_alloc */

		free(hide(block)); /* @plain_free */
	}
	return 0;
}
