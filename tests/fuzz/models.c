/* The headers of model files: whatever one holds, the service takes the guess that comes of it. */
#include "client/job/weights.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Guess guess = weights_guess(fuzz_file(data, size)), read;
	_cleanup_(json_decrefp) json_t *object = guess_to_json(&guess);

	REQUIRE(!guess_knows_work(&guess) || guess.bytes == size);
	REQUIRE(guess_from_json(object, &read, NULL) == 0);
	REQUIRE(read.workload == guess.workload && read.dtype == guess.dtype);
	return 0;
}
