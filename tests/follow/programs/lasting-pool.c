/* lasting-pool: ggml's products in a pool of two that lasts, as llama-server's does. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define SIDE 128

/* The part of ggml's interface that it needs. */
typedef struct Memory {
	size_t size;
	void *buffer;
	bool no_alloc;
} Memory;

void *ggml_init(Memory memory);
void *ggml_new_tensor_2d(void *context, int type, int64_t columns, int64_t rows);
float *ggml_get_data(const void *tensor);
void *ggml_mul_mat(void *context, void *a, void *b);
void *ggml_new_graph(void *context);
void ggml_build_forward_expand(void *graph, void *tensor);
void ggml_threadpool_params_init(void *settings, int threads);
int ggml_backend_graph_compute(void *backend, void *graph);

/* In the backend's library. */
void *ggml_backend_cpu_init(void);
void *ggml_backend_cpu_reg(void);
void ggml_backend_cpu_set_n_threads(void *backend, int threads);
void ggml_backend_cpu_set_threadpool(void *backend, void *pool);
void *ggml_backend_reg_get_proc_address(void *registry, const char *name);

int main(void)
{
	void *context = ggml_init((Memory){ 16 << 20 }), *backend = ggml_backend_cpu_init();
	void *(*new_pool)(void *) =
		ggml_backend_reg_get_proc_address(ggml_backend_cpu_reg(), "ggml_threadpool_new");
	void *ones = ggml_new_tensor_2d(context, 0, SIDE, SIDE), *graph = ggml_new_graph(context);
	void *product = ggml_mul_mat(context, ones, ones);
	int settings[256];

	for (int i = 0; i < SIDE * SIDE; i++)
		ggml_get_data(ones)[i] = 1;
	ggml_build_forward_expand(graph, product);
	ggml_threadpool_params_init(settings, 2);
	ggml_backend_cpu_set_threadpool(backend, new_pool(settings));
	ggml_backend_cpu_set_n_threads(backend, 2);
	while (ggml_backend_graph_compute(backend, graph) == 0)
		for (int i = 0; i < SIDE * SIDE; ggml_get_data(product)[i++] = 0)
			if (ggml_get_data(product)[i] != SIDE)
				return printf("element %d is wrong\n", i);
	return 1;
}
