/* Stands in for libFuzzer: gives a target each file that is named, once. */
#include <fcntl.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	REQUIRE(argc > 1);
	for (int i = 1; i < argc; i++) {
		_cleanup_(freep) char *data = NULL;
		size_t size;

		fprintf(stderr, "%s\n", argv[i]);
		REQUIRE(file_read(AT_FDCWD, argv[i], 1U << 20, &data, &size) >= 0);
		LLVMFuzzerTestOneInput((const uint8_t *)data, size);
	}
	return EXIT_SUCCESS;
}
