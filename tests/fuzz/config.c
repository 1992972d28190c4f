/* numapind.conf: a refusal names its line, and what is accepted prints as a file that is too. */
#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"

static int load_and_print(const void *data, size_t size, char **ret_text, Error *error)
{
	_cleanup_(config_clear) Config config = {};
	_cleanup_(fclosep) FILE *stream = NULL;
	static size_t length;
	int r = config_load(fuzz_file(data, size), &config, error);

	if (r < 0)
		return r;
	stream = open_memstream(ret_text, &length);
	REQUIRE(stream);
	config_print(&config, stream);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(freep) char *first = NULL, *second = NULL;
	Error error = {};
	unsigned line;

	if (load_and_print(data, size, &first, &error) < 0) {
		line = strtoul(strchrnul(error.message, ':') + 1, NULL, 10);
		REQUIRE(line >= 1 && line <= size);
		return 0;
	}
	REQUIRE(load_and_print(first, strlen(first), &second, &error) >= 0);
	REQUIRE(streq(first, second));
	return 0;
}
