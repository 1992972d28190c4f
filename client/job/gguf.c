#include "client/job/gguf.h"

#include <endian.h>

#include "lib/parse.h"

/* The largest vocabularies take a third of this. */
#define HEADER_BYTES_MAX (32U << 20)
#define NAME_BYTES_MAX 64

enum {
	TYPE_UINT32 = 4,
	TYPE_BOOL = 7,
	TYPE_STRING = 8,
	TYPE_ARRAY = 9,
};

/* A file's or a tensor's type. All others are quantised, and computed in int8. */
enum {
	GGML_F32 = 0,
	GGML_F16 = 1,
	TENSOR_BF16 = 30,
	FILE_BF16 = 32,
};

/*
 * A model is an encoder if its keys say that it pools or is not causal. These architectures are
 * encoders even where their files have neither key.
 */
static const char *const encoders[] = {
	"bert",      "eurobert",   "jina-bert-v2",   "jina-bert-v3",    "modern-bert",
	"neo-bert",  "nomic-bert", "nomic-bert-moe", "gemma-embedding", "llama-embed",
	"t5encoder", "clip",
};

/* After a failure every read gives 0. */
typedef struct Reader {
	FILE *file;
	uint64_t left;
	bool failed;
} Reader;

/* With `to` NULL, skips. */
static void take(Reader *reader, void *to, uint64_t size)
{
	char skipped[4096];

	reader->failed |= size > reader->left;
	for (size_t part; !reader->failed && size > 0; size -= part) {
		part = to ? size : MIN(size, sizeof(skipped));
		reader->left -= part;
		reader->failed = fread(to ?: skipped, 1, part, reader->file) != part;
	}
}

static uint64_t take_number(Reader *reader, size_t size)
{
	uint64_t number = 0;

	take(reader, &number, size);
	return reader->failed ? 0 : le64toh(number);
}

/* A string that is too long for `text` leaves it empty. */
static void take_string(Reader *reader, char text[static NAME_BYTES_MAX])
{
	uint64_t length = take_number(reader, sizeof(uint64_t));
	bool fits = length < NAME_BYTES_MAX;

	take(reader, fits ? text : NULL, length);
	text[fits && !reader->failed ? length : 0] = '\0';
}

static void skip_value(Reader *reader, uint64_t type)
{
	static const uint8_t sizes[] = { 1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8 };
	uint64_t count = 1;

	if (type == TYPE_ARRAY) {
		type = take_number(reader, sizeof(uint32_t));
		count = take_number(reader, sizeof(uint64_t));
	}
	/* llama.cpp takes no array of arrays either. */
	reader->failed |= type >= ELEMENTSOF(sizes) || type == TYPE_ARRAY || count > reader->left;
	if (!reader->failed && type != TYPE_STRING)
		take(reader, NULL, count * sizes[type]);
	for (; type == TYPE_STRING && count > 0 && !reader->failed; count--)
		take(reader, NULL, take_number(reader, sizeof(uint64_t)));
}

static Dtype dtype_of_type(uint64_t type, uint64_t bf16)
{
	if (type == GGML_F32)
		return DTYPE_FP32;
	return type == GGML_F16 || type == bf16 ? DTYPE_BF16 : DTYPE_INT8;
}

/* The list of tensors follows the keys. */
static Dtype dtype_of_most_weights(Reader *reader, uint64_t tensors)
{
	double weights[DTYPE_END] = {};
	Dtype most = DTYPE_UNSET;

	for (; tensors > 0 && !reader->failed; tensors--) {
		double count = 1;
		Dtype dtype;

		skip_value(reader, TYPE_STRING);
		for (uint64_t sides = take_number(reader, sizeof(uint32_t));
		     sides > 0 && !reader->failed; sides--)
			count *= (double)take_number(reader, sizeof(uint64_t));
		dtype = dtype_of_type(take_number(reader, sizeof(uint32_t)), TENSOR_BF16);
		take(reader, NULL, sizeof(uint64_t)); /* where its data is */
		weights[dtype] += count;
		most = weights[dtype] > weights[most] ? dtype : most;
	}
	return most;
}

bool gguf_read(FILE *file, Guess *guess)
{
	char magic[5] = "", key[NAME_BYTES_MAX], architecture[NAME_BYTES_MAX] = "";
	Reader reader = { file, HEADER_BYTES_MAX };
	Dtype dtype = DTYPE_UNSET;
	uint64_t version, tensors;
	bool one_pass = false;

	take(&reader, magic, 4);
	version = take_number(&reader, sizeof(uint32_t));
	if (!streq(magic, "GGUF") || version < 2 || version > 3)
		return false;
	tensors = take_number(&reader, sizeof(uint64_t));
	for (uint64_t left = take_number(&reader, sizeof(uint64_t)); left > 0 && !reader.failed;
	     left--) {
		const char *own_key; /* what follows the architecture's name */
		uint64_t type;

		take_string(&reader, key);
		own_key = strchrnul(key, '.');
		type = take_number(&reader, sizeof(uint32_t));
		if (type == TYPE_STRING && streq(key, "general.architecture"))
			take_string(&reader, architecture);
		else if (type == TYPE_UINT32 && streq(key, "general.file_type"))
			dtype = dtype_of_type(take_number(&reader, sizeof(uint32_t)), FILE_BF16);
		else if (type == TYPE_UINT32 && streq(own_key, ".pooling_type"))
			one_pass |= take_number(&reader, sizeof(uint32_t)) != 0;
		else if (type == TYPE_BOOL && streq(own_key, ".attention.causal"))
			one_pass |= take_number(&reader, 1) == 0;
		else
			skip_value(&reader, type);
	}
	dtype = dtype ?: dtype_of_most_weights(&reader, tensors);
	if (reader.failed || !architecture[0])
		return false;
	one_pass |= parse_word(architecture, encoders, ELEMENTSOF(encoders)) >= 0;
	guess->workload = one_pass ? WORKLOAD_ENCODER : WORKLOAD_DECODE;
	guess->dtype = dtype;
	return true;
}
