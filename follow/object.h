/*
 * The program's loaded objects, their symbols and their import slots. dlsym() would not do: before
 * glibc 2.34 it needs libdl, it searches from its caller, and it changes what dlerror() says.
 */
#pragma once

#include <link.h>

#include "lib/base.h"

typedef struct Object {
	const char *name; /* of its file, without the folder */
	uintptr_t base;
	const ElfW(Phdr) * segments;
	size_t segment_count;
} Object;

bool object_find(const void *address, Object *ret_object);

/* Whether an object whose name begins so is mapped. Its constructors may not have run. */
bool object_is_loaded(const char *prefix);

/* Visits every object, unless none was mapped since `*loads` was noted. Notes it anew. */
void objects_visit_if_new(unsigned long long *loads, void (*visit)(const Object *object));

/* The segment of that type that the address lies in, or NULL. */
const ElfW(Phdr) * object_segment(const Object *object, unsigned type, const void *address);

/* Whether it is linked to a library whose name begins so. */
bool object_needs(const Object *object, const char *prefix);

/* The function that it exports under that name, in its default version, or NULL. */
void *object_symbol(const Object *object, const char *name);

/* A walk through an object's import slots. It starts zeroed, but for the object. */
typedef struct Imports {
	const Object *object;
	const char *name;
	void **slot;

	const ElfW(Rela) * next, *end;
	const ElfW(Sym) * symbols;
	const char *strings;
	unsigned table, symbol;
} Imports;

/* Sets `name` and `slot`. Returns false after the last. */
bool imports_next(Imports *imports);

/* What the slot's calls reach. NULL for an absent function, or where that cannot be told. */
void *imports_target(const Imports *imports);

/* What its own calls of that name reach. NULL where it has none, or that cannot be told. */
void *object_import(const Object *object, const char *name);

/* Sends its own calls of that name to `hook`. Returns a slot that now holds it, or NULL. */
void **object_redirect(const Object *object, const char *name, void *hook);

/* Also where the loader has made the slot read-only. */
bool object_store(const Object *object, void **slot, void *value);

/* Reads from an address that is a guess, and must not fault. */
bool memory_peek(const void *address, void *buffer, size_t size);
