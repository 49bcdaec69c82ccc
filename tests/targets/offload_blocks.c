/* Frees a block of each of LLVM's offload kinds rightly, and then one of each wrongly. */
#include "target.h"

// NOLINTBEGIN(clang-analyzer-*, bugprone-macro-parentheses)

#ifdef WITH_LIBOMPTARGET
#define KIND(name) void *llvm_omp_target_alloc_##name(size_t size, int device)
#define llvm_omp_target_free_host omp_target_free
#define llvm_omp_target_free_shared omp_target_free
#define llvm_omp_target_free_device omp_target_free
void omp_target_free(void *block, int device);
int omp_get_initial_device(void);
#define DEVICE omp_get_initial_device()
#else
/* As the runtime of LLVM 16 and later does for the host, which few machines have installed. */
#define KIND(name)                                                        \
	APART void *llvm_omp_target_alloc_##name(size_t size, int device) \
	{                                                                 \
		return device ? NULL : malloc(size);                      \
	}                                                                 \
	APART void llvm_omp_target_free_##name(void *block, int device)   \
	{                                                                 \
		free(device ? NULL : block);                              \
	}                                                                 \
	void llvm_omp_target_free_##name(void *block, int device)
#define DEVICE 0
#endif

KIND(host);
KIND(shared);
KIND(device);

int main(void)
{
	llvm_omp_target_free_host(llvm_omp_target_alloc_host(8, DEVICE), DEVICE);
	llvm_omp_target_free_shared(llvm_omp_target_alloc_shared(8, DEVICE), DEVICE);
	llvm_omp_target_free_device(llvm_omp_target_alloc_device(8, DEVICE), DEVICE);

	void *host = llvm_omp_target_alloc_host(100, DEVICE);	  /* @host */
	void *shared = llvm_omp_target_alloc_shared(200, DEVICE); /* @shared */
	void *device = llvm_omp_target_alloc_device(300, DEVICE); /* @device */

	llvm_omp_target_free_shared(host, DEVICE);   /* @host_free */
	llvm_omp_target_free_device(shared, DEVICE); /* @shared_free */
	free(device);				     /* @device_free */
	return 0;
}

// NOLINTEND(clang-analyzer-*, bugprone-macro-parentheses)
