/* oneDNN's matmul. Only matmul.c knows oneDNN, and how its versions 2 and 3 differ. */
#pragma once

#include "lib/request.h"

typedef struct Engine Engine;
typedef struct Matmul Matmul;

/* Set the thread count first. No primitive is cached, so each one costs what a new shape costs. */
int engine_new(Engine **ret_engine, Error *error);
void engine_free(Engine *engine);
DEFINE_CLEANUP(Engine *, engine_free)

/* Of the library that is loaded. */
void engine_version(char *buffer, size_t size);

typedef struct MatmulSpec {
	Shape shape;
	Dtype dtype; /* of the source and the weights; dtype_products has that of the product */
	bool relu;
	const Matmul *weights_like; /* NULL lets oneDNN choose the layout of the weights */
} MatmulSpec;

/* Returns -EOPNOTSUPP where oneDNN has no kernel for the precision. */
int matmul_new(Engine *engine, const MatmulSpec *spec, Matmul **ret_matmul, Error *error);
void matmul_free(Matmul *matmul);
DEFINE_CLEANUP(Matmul *, matmul_free)

const char *matmul_implementation(const Matmul *matmul);

/* Weights are packed once, from K rows of N values into matmul_packed_size() bytes. */
size_t matmul_packed_size(const Matmul *matmul);
int matmul_pack(Matmul *matmul, void *rows, void *packed, Error *error);

/* `source` and `product` are in rows. */
int matmul_run(Matmul *matmul, void *source, void *packed, void *product, Error *error);
