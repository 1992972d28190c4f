/* ggml, under llama.cpp, ollama and whisper.cpp. Each graph is planned for a count. */
#include "follow/ggml.h"

#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/spin.h"

#define GRAPH_PLAN "ggml_graph_plan"
#define GRAPH_COMPUTE "ggml_graph_compute"
#define BLAS_SET_THREADS "ggml_backend_blas_set_n_threads"

/* The caller passes the address of the result as a first argument. */
typedef GraphPlan *(*PlanFunction)(GraphPlan *ret_plan, void *graph, int threads, void *pool);
typedef int (*ComputeFunction)(void *graph, GraphPlan *plan);

/* A process can hold several copies of ggml, and each has to reach its own. */
typedef struct Copy {
	void **slot;
	PlanFunction plan;
	ComputeFunction compute;
	Spin spin;
	_Atomic bool verified;
} Copy;

static Copy copies[4];
static PER_THREAD Operation planned;
static void (*real_blas_set_threads)(void *backend, int threads);

static GraphPlan *plan_graph(Copy *copy, GraphPlan *ret_plan, void *graph, int threads, void *pool)
{
	Allowance allowance;

	if (!copy->verified || threads <= 0) {
		ret_plan = copy->plan(ret_plan, graph, threads, pool);
		if (ret_plan->pool != pool || ret_plan->threads < 1 || ret_plan->threads > threads)
			return ret_plan;
		copy->verified = true;
	}
	allowance = lease_allow(HOOK_GGML, threads);
	planned = allowance.operation;
	spin_allow(&copy->spin, allowance.spinning);
	return copy->plan(ret_plan, graph, (int)allowance.threads, pool);
}

static int compute_graph(const Copy *copy, void *graph, GraphPlan *plan)
{
	int status = copy->compute(graph, plan);

	neighbours_end(planned);
	planned = (Operation){};
	return status;
}

#define DEFINE_HOOK(index)                                                                         \
	static GraphPlan *plan_graph_##index(GraphPlan *ret_plan, void *graph, int threads,        \
					     void *pool)                                           \
	{                                                                                          \
		return plan_graph(&copies[index], ret_plan, graph, threads, pool);                 \
	}                                                                                          \
	static int compute_graph_##index(void *graph, GraphPlan *plan)                             \
	{                                                                                          \
		return compute_graph(&copies[index], graph, plan);                                 \
	}

DEFINE_HOOK(0)
DEFINE_HOOK(1)
DEFINE_HOOK(2)
DEFINE_HOOK(3)

/* llama.cpp calls it before each graph, and a BLAS may then take the prompt. */
static void blas_set_threads(void *backend, int threads)
{
	real_blas_set_threads(backend, (int)lease_limit(MAX(threads, 1)));
}

void ggml_hook_blas(const Object *object)
{
	void *real = object_import(object, BLAS_SET_THREADS);

	if (!real || (real_blas_set_threads && real != real_blas_set_threads))
		return;
	real_blas_set_threads = real;
	(void)object_redirect(object, BLAS_SET_THREADS, blas_set_threads);
}

void ggml_hook(const Object *object)
{
	static const PlanFunction hooks[] = { plan_graph_0, plan_graph_1, plan_graph_2,
					      plan_graph_3 };
	static const ComputeFunction compute_hooks[] = { compute_graph_0, compute_graph_1,
							 compute_graph_2, compute_graph_3 };
	/* The function has had these arguments since there have been pools. */
	PlanFunction plan = object_symbol(object, "ggml_threadpool_new")
				    ? object_import(object, GRAPH_PLAN)
				    : NULL;

	for (size_t i = 0; plan && i < ELEMENTSOF(hooks); i++) {
		Copy *copy = &copies[i];
		Object holder;

		/* ggml loads each build for a CPU to rate it, and unloads it again. */
		if (copy->slot && object_find(copy->slot, &holder) && *copy->slot == hooks[i])
			continue;
		*copy = (Copy){ .plan = plan,
				.compute = object_import(object, GRAPH_COMPUTE),
				.spin = spin_find(ggml_openmp_of(object)) };
		if (copy->compute)
			(void)object_redirect(object, GRAPH_COMPUTE, compute_hooks[i]);
		copy->slot = object_redirect(object, GRAPH_PLAN, hooks[i]);
		return;
	}
}
