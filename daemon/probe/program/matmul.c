#include "daemon/probe/program/matmul.h"

#include <dnnl.h>
#include <dnnl_debug.h>

struct Engine {
	dnnl_engine_t engine;
	dnnl_stream_t stream;
};

static const int operand_roles[] = { DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST };
#define OPERAND_COUNT ELEMENTSOF(operand_roles)

struct Matmul {
	Engine *engine;
	MatmulSpec spec;
	dnnl_primitive_desc_t description;
	dnnl_primitive_t primitive;
	dnnl_exec_arg_t operands[OPERAND_COUNT];
};

/* A Layout2d is ours to clear, and a LayoutView is borrowed. */
typedef dnnl_memory_desc_t Layout2d;

#if DNNL_VERSION_MAJOR >= 3

typedef const_dnnl_memory_desc_t LayoutView;
#define VIEW(layout) (layout)
#define layout_create dnnl_memory_desc_create_with_tag
#define append_relu(steps) dnnl_post_ops_append_eltwise((steps), dnnl_eltwise_relu, 0, 0)

static void layout_clear(Layout2d *layout)
{
	if (*layout)
		dnnl_memory_desc_destroy(*layout);
}

static dnnl_status_t describe(Matmul *matmul, LayoutView source, LayoutView weights,
			      LayoutView product, dnnl_primitive_attr_t attributes)
{
	return dnnl_matmul_primitive_desc_create(&matmul->description, matmul->engine->engine,
						 source, weights, NULL, product, attributes);
}

#else

typedef const dnnl_memory_desc_t *LayoutView;
#define VIEW(layout) (&(layout))
#define layout_create dnnl_memory_desc_init_by_tag
#define append_relu(steps) dnnl_post_ops_append_eltwise((steps), 1, dnnl_eltwise_relu, 0, 0)

static void layout_clear(Layout2d *layout)
{
}

static dnnl_status_t describe(Matmul *matmul, LayoutView source, LayoutView weights,
			      LayoutView product, dnnl_primitive_attr_t attributes)
{
	dnnl_matmul_desc_t operation;
	dnnl_status_t s = dnnl_matmul_desc_init(&operation, source, weights, NULL, product);

	if (s != dnnl_success)
		return s;
	return dnnl_primitive_desc_create(&matmul->description, &operation, attributes,
					  matmul->engine->engine, NULL);
}

#endif

DEFINE_CLEANUP(dnnl_memory_t, dnnl_memory_destroy)
DEFINE_CLEANUP(dnnl_post_ops_t, dnnl_post_ops_destroy)
DEFINE_CLEANUP(dnnl_primitive_t, dnnl_primitive_destroy)
DEFINE_CLEANUP(dnnl_primitive_attr_t, dnnl_primitive_attr_destroy)
DEFINE_CLEANUP(dnnl_primitive_desc_t, dnnl_primitive_desc_destroy)

static int check(dnnl_status_t status, const char *action, Error *error)
{
	if (status == dnnl_success)
		return 0;
	return error_set(error, -EIO, "oneDNN could not %s: %s", action, dnnl_status2str(status));
}

int engine_new(Engine **ret_engine, Error *error)
{
	_cleanup_(engine_freep) Engine *engine = calloc(1, sizeof(*engine));
	dnnl_status_t status;

	if (!engine)
		return -ENOMEM;
	(void)dnnl_set_primitive_cache_capacity(0);
	status = dnnl_engine_create(&engine->engine, dnnl_cpu, 0);
	if (status == dnnl_success)
		status = dnnl_stream_create(&engine->stream, engine->engine,
					    dnnl_stream_default_flags);
	if (status != dnnl_success)
		return check(status, "start", error);
	*ret_engine = TAKE_PTR(engine);
	return 0;
}

void engine_free(Engine *engine)
{
	if (engine && engine->stream)
		dnnl_stream_destroy(engine->stream);
	if (engine && engine->engine)
		dnnl_engine_destroy(engine->engine);
	free(engine);
}

void engine_version(char *buffer, size_t size)
{
	const dnnl_version_t *version = dnnl_version();

	snprintf(buffer, size, "%d.%d.%d", version->major, version->minor, version->patch);
}

#define ACTIVATION_TYPE(constant, name, bytes, product, tolerance, type, ...) [constant] = (type),
#define WEIGHT_TYPE(constant, name, bytes, product, tolerance, other, type) [constant] = (type),
static const dnnl_data_type_t activation_types[] = { DTYPES(ACTIVATION_TYPE) };
static const dnnl_data_type_t weight_types[] = { DTYPES(WEIGHT_TYPE) };

static dnnl_status_t layout_init(Layout2d *layout, unsigned rows, unsigned columns,
				 dnnl_data_type_t type, dnnl_format_tag_t tag)
{
	return layout_create(layout, 2, (dnnl_dims_t){ rows, columns }, type, tag);
}

static LayoutView layout_of(const Matmul *matmul, int role)
{
	return dnnl_primitive_desc_query_md(matmul->description, dnnl_query_exec_arg_md, role);
}

static dnnl_status_t add_relu(dnnl_primitive_attr_t attributes)
{
	_cleanup_(dnnl_post_ops_destroyp) dnnl_post_ops_t steps = NULL;
	dnnl_status_t s = dnnl_post_ops_create(&steps);

	if (s == dnnl_success)
		s = append_relu(steps);
	return s == dnnl_success ? dnnl_primitive_attr_set_post_ops(attributes, steps) : s;
}

static dnnl_status_t build(Matmul *matmul, const MatmulSpec *spec)
{
	_cleanup_(layout_clear) Layout2d source = { 0 }, weights = { 0 }, product = { 0 };
	_cleanup_(dnnl_primitive_attr_destroyp) dnnl_primitive_attr_t attributes = NULL;
	const Matmul *like = spec->weights_like;
	Shape shape = spec->shape;
	dnnl_status_t s =
		layout_init(&source, shape.m, shape.k, activation_types[spec->dtype], dnnl_ab);

	if (s == dnnl_success)
		s = layout_init(&weights, shape.k, shape.n, weight_types[spec->dtype],
				dnnl_format_tag_any);
	if (s == dnnl_success)
		s = layout_init(&product, shape.m, shape.n,
				activation_types[dtype_products[spec->dtype]], dnnl_ab);
	if (s == dnnl_success)
		s = dnnl_primitive_attr_create(&attributes);
	if (s == dnnl_success && spec->relu)
		s = add_relu(attributes);
	if (s == dnnl_success)
		s = describe(matmul, VIEW(source),
			     like ? layout_of(like, DNNL_ARG_WEIGHTS) : VIEW(weights),
			     VIEW(product), attributes);
	if (s == dnnl_success)
		s = dnnl_primitive_create(&matmul->primitive, matmul->description);
	for (size_t i = 0; s == dnnl_success && i < OPERAND_COUNT; i++) {
		matmul->operands[i].arg = operand_roles[i];
		s = dnnl_memory_create(&matmul->operands[i].memory,
				       layout_of(matmul, operand_roles[i]), matmul->engine->engine,
				       DNNL_MEMORY_NONE);
	}
	return s;
}

int matmul_new(Engine *engine, const MatmulSpec *spec, Matmul **ret_matmul, Error *error)
{
	_cleanup_(matmul_freep) Matmul *matmul = calloc(1, sizeof(*matmul));
	dnnl_status_t status;

	if (!matmul)
		return -ENOMEM;
	*matmul = (Matmul){ .engine = engine, .spec = *spec };
	status = build(matmul, spec);
	/* Some versions fall back on their reference loop, which is hundreds of times slower. */
	if (status == dnnl_unimplemented || (status == dnnl_success && spec->dtype != DTYPE_FP32 &&
					     startswith(matmul_implementation(matmul), "ref")))
		return error_set(error, -EOPNOTSUPP, "oneDNN has no %s matmul kernel for this CPU",
				 dtype_names[spec->dtype]);
	if (status != dnnl_success)
		return check(status, "create the matmul", error);
	*ret_matmul = TAKE_PTR(matmul);
	return 0;
}

void matmul_free(Matmul *matmul)
{
	if (!matmul)
		return;
	for (size_t i = 0; i < OPERAND_COUNT; i++)
		dnnl_memory_destroyp(&matmul->operands[i].memory);
	dnnl_primitive_destroyp(&matmul->primitive);
	dnnl_primitive_desc_destroyp(&matmul->description);
	free(matmul);
}

const char *matmul_implementation(const Matmul *matmul)
{
	const char *name = "";

	(void)dnnl_primitive_desc_query(matmul->description, dnnl_query_impl_info_str, 0, &name);
	return name;
}

size_t matmul_packed_size(const Matmul *matmul)
{
	return dnnl_memory_desc_get_size(layout_of(matmul, DNNL_ARG_WEIGHTS));
}

static dnnl_status_t execute(Engine *engine, dnnl_primitive_t primitive,
			     const dnnl_exec_arg_t *operands, int count)
{
	dnnl_status_t s = dnnl_primitive_execute(primitive, engine->stream, count, operands);

	return s == dnnl_success ? dnnl_stream_wait(engine->stream) : s;
}

int matmul_pack(Matmul *matmul, void *rows, void *packed, Error *error)
{
	_cleanup_(dnnl_primitive_desc_destroyp) dnnl_primitive_desc_t description = NULL;
	_cleanup_(dnnl_primitive_destroyp) dnnl_primitive_t reorder = NULL;
	_cleanup_(dnnl_memory_destroyp) dnnl_memory_t from = NULL, to = NULL;
	_cleanup_(layout_clear) Layout2d plain = { 0 };
	dnnl_engine_t engine = matmul->engine->engine;
	LayoutView layout = layout_of(matmul, DNNL_ARG_WEIGHTS);
	const MatmulSpec *spec = &matmul->spec;
	dnnl_status_t s = layout_init(&plain, spec->shape.k, spec->shape.n,
				      weight_types[spec->dtype], dnnl_ab);

	if (s == dnnl_success)
		s = dnnl_memory_create(&from, VIEW(plain), engine, rows);
	if (s == dnnl_success)
		s = dnnl_memory_create(&to, layout, engine, packed);
	if (s == dnnl_success)
		s = dnnl_reorder_primitive_desc_create(&description, VIEW(plain), engine, layout,
						       engine, NULL);
	if (s == dnnl_success)
		s = dnnl_primitive_create(&reorder, description);
	if (s == dnnl_success)
		s = execute(matmul->engine, reorder,
			    (dnnl_exec_arg_t[]){ { DNNL_ARG_FROM, from }, { DNNL_ARG_TO, to } }, 2);
	return check(s, "pack the weights", error);
}

int matmul_run(Matmul *matmul, void *source, void *packed, void *product, Error *error)
{
	void *data[OPERAND_COUNT] = { source, packed, product };
	dnnl_status_t s = dnnl_success;

	for (size_t i = 0; s == dnnl_success && i < OPERAND_COUNT; i++)
		s = dnnl_memory_set_data_handle(matmul->operands[i].memory, data[i]);
	if (s == dnnl_success)
		s = execute(matmul->engine, matmul->primitive, matmul->operands, OPERAND_COUNT);
	return check(s, "run the matmul", error);
}
