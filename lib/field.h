/* A table that describes a struct's members drives its JSON, and whatever else lists them. */
#pragma once

#include <stddef.h>

#include "lib/json.h"

typedef enum FieldType {
	FIELD_FLAG,
	FIELD_COUNT,   /* unsigned, up to ID_SET_SIZE */
	FIELD_ID,      /* the same as an int, which is -1 for none */
	FIELD_INTEGER, /* uint64_t */
	FIELD_NUMBER,  /* double, never negative */
	FIELD_TEXT,    /* an array of char */
	FIELD_WORD,    /* an enum */
	FIELD_LIST,    /* IdSet */
	FIELD_SHAPE,
	FIELD_DTYPES, /* a Dtype that may be a list; only a request has one */
	FIELD_PATH,   /* a pointer into the command line, which JSON never has */
} FieldType;

typedef struct Field {
	const char *name;
	size_t offset, size;
	FieldType type;
	const char *const *words;
	size_t word_count;
	bool takes_zero; /* of a count */
	unsigned most;   /* of a count; 0 for ID_SET_SIZE */
	bool optional;   /* JSON leaves it out while it is empty */
} Field;

/* Starts a row. */
#define FIELD(owner, member, type) #member, offsetof(owner, member), sizeof((owner){}.member), type

static inline void *field_in(const Field *field, const void *owner)
{
	return (char *)owner + field->offset;
}

/* NULL for an optional field that is empty. */
json_t *field_to_json(const Field *field, const void *owner);
json_t *fields_to_json(const Field *fields, size_t count, const void *owner);

/* From untrusted input. A field that the object lacks stays as it is, but a text is emptied. */
int field_from_json(const Field *field, const json_t *object, void *owner, Error *error);
int fields_from_json(const Field *fields, size_t count, const json_t *object, void *owner,
		     Error *error);

/* For a word, a list or a shape. */
int field_parse(const Field *field, const char *text, void *owner);

/* An M x K matrix times a K x N one. All 0 when not given. */
typedef struct Shape {
	unsigned m, n, k;
} Shape;

#define SHAPE_TEXT_MAX 36
#define SHAPE_TEXT(shape) shape_format((shape), (char[SHAPE_TEXT_MAX]){ 0 })

/* Returns -ERANGE for a shape whose three matrices take more than 4 GiB. */
int shape_parse(const char *text, Shape *ret_shape);
char *shape_format(Shape shape, char buffer[static SHAPE_TEXT_MAX]);

static inline bool shape_equal(Shape a, Shape b)
{
	return a.m == b.m && a.n == b.n && a.k == b.k;
}
