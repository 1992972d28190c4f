/* What the fuzz targets share. libFuzzer or replay.c calls the one function that each defines. */
#pragma once

#include <sys/mman.h>

#include "lib/file.h"

#define FUZZ_MACHINE "pack:2 l3:1 group:2 [numa(memory=16GB)] core:3 pu:2"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);  \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

/* A copy that ends in a NUL, with no byte to spare, so that ASan sees a read past it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	REQUIRE(text);
	return text;
}

/* The path of a file that holds these bytes until the next call. */
static inline const char *fuzz_file(const void *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	closep(&fd);
	fd = memfd_create("input", MFD_CLOEXEC);
	REQUIRE(fd >= 0 && file_write_all(fd, data, size) >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}
