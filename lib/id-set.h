/* A set of small numbers: CPUs, nodes, or indexes of cores. A plain value: copy it freely. */
#pragma once

#include "lib/base.h"

/* The kernel's own ceiling for CPUs. */
#define ID_SET_SIZE 8192

typedef struct IdSet {
	/* Laid out as the kernel's CPU and node masks are. */
	unsigned long words[ID_SET_SIZE / (8 * sizeof(unsigned long))];
} IdSet;

#define ID_SET_WORD_BITS ((int)(8 * sizeof(unsigned long)))

#define ID_SET_FOREACH(id, set) for (int id = -1; (id = id_set_next((set), id)) >= 0;)

static inline bool id_set_has(const IdSet *set, int id)
{
	return id >= 0 && id < ID_SET_SIZE &&
	       (set->words[id / ID_SET_WORD_BITS] >> (id % ID_SET_WORD_BITS) & 1);
}

static inline void id_set_add(IdSet *set, int id)
{
	if (id >= 0 && id < ID_SET_SIZE)
		set->words[id / ID_SET_WORD_BITS] |= 1UL << (id % ID_SET_WORD_BITS);
}

static inline void id_set_remove(IdSet *set, int id)
{
	if (id >= 0 && id < ID_SET_SIZE)
		set->words[id / ID_SET_WORD_BITS] &= ~(1UL << (id % ID_SET_WORD_BITS));
}

/* The lowest member above `after`, or -1. */
int id_set_next(const IdSet *set, int after);

static inline int id_set_first(const IdSet *set)
{
	return id_set_next(set, -1);
}

unsigned id_set_count(const IdSet *set);
bool id_set_is_empty(const IdSet *set);
bool id_set_equal(const IdSet *a, const IdSet *b);
bool id_set_overlaps(const IdSet *a, const IdSet *b);
bool id_set_contains(const IdSet *whole, const IdSet *part);

/* The two must be different sets, which lets the compiler use vectors. */
void id_set_unite(IdSet *restrict set, const IdSet *other);
void id_set_intersect(IdSet *restrict set, const IdSet *other);
void id_set_subtract(IdSet *restrict set, const IdSet *other);
void id_set_intersect_unless_empty(IdSet *set, const IdSet *other);

/*
 * Reads a kernel list such as "0-13,56"; an empty text is the empty set.
 * Returns -EINVAL for bad syntax, -ERANGE for a number past ID_SET_SIZE.
 */
int id_set_parse(const char *text, IdSet *ret_set);

/* Holds the longest list there is: two of every three numbers. */
#define ID_SET_TEXT_MAX (ID_SET_SIZE * 10 / 3 + 16)

char *id_set_format(const IdSet *set, char buffer[static ID_SET_TEXT_MAX]);

/* The set as a kernel list that lives to the end of the enclosing block. */
#define ID_SET_TEXT(set) id_set_format((set), (char[ID_SET_TEXT_MAX]){ 0 })

/* A kernel list for the eye: a long one is cut to "0,2,4,...,110". */
#define SHORT_LIST_MAX 28
#define SHORT_LIST(set) short_list_format((set), (char[SHORT_LIST_MAX]){ 0 })

char *short_list_format(const IdSet *set, char buffer[static SHORT_LIST_MAX]);
