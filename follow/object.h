/*
 * The program's loaded objects, their symbols and their import slots. dlsym() would not do: before
 * glibc 2.34 it needs libdl, it searches from its caller, and it changes what dlerror() says.
 */
#pragma once

#include <link.h>

#include "lib/base.h"

typedef struct Object {
	const char *name; /* of its file, without the folder; empty for the program */
	uintptr_t base;
	const ElfW(Phdr) * segments;
	size_t segment_count;
} Object;

bool object_find(const void *address, Object *ret_object);

/* The segment of that type that the address lies in, or NULL. */
const ElfW(Phdr) * object_segment(const Object *object, unsigned type, const void *address);

/* Whether it is linked to a library whose name begins so. */
bool object_needs(const Object *object, const char *prefix);

/* What it exports under that name, or NULL. */
void *object_symbol(const Object *object, const char *name);

/* What its own calls of that name reach. NULL where it has none, or that cannot be told. */
void *object_import(const Object *object, const char *name);

/* Sends its own calls of that name to `hook`. Returns a slot that now holds it, or NULL. */
void **object_redirect(const Object *object, const char *name, void *hook);

/* Also where the loader has made the slot read-only. */
bool object_store(const Object *object, void **slot, void *value);
