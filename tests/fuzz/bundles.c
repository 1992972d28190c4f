/* A bundle's config.json: an edit can be written, read again, repeated for an exec and undone. */
#include "containers/runtime/bundle.h"
#include "containers/runtime/document.h"
#include "tests/fuzz/fuzz.h"

static Variables *variables_of(const json_t *config)
{
	_cleanup_(container_clear) Container container = { "box" };

	(void)bundle_read_container(config, &container, NULL);
	return TAKE_PTR(container.variables);
}

static json_t *write_and_read(const json_t *config)
{
	_cleanup_(freep) char *text = document_to_text(config);
	json_t *read = NULL;

	REQUIRE(text && document_read(fuzz_file(text, strlen(text)), &read, NULL) >= 0);
	return read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const Adjustment adjustment = { NULL, "0123456789ab", "1", "0", { { "/a", "/b" } }, 1 };
	_cleanup_(json_decrefp) json_t *config = NULL, *edited = NULL, *process = json_object();
	_cleanup_(json_decrefp) Variables *before = NULL, *after = NULL, *undone = NULL;
	_cleanup_(container_clear) Container container = { "box" };

	if (document_read(fuzz_file(data, size), &config, NULL) < 0 || bundle_is_exempt(config))
		return 0;
	REQUIRE(bundle_undo(config) >= 0);
	before = variables_of(config);
	if (bundle_read_container(config, &container, NULL) < 0)
		return 0;
	REQUIRE(!container.request.profile[0] && id_set_is_empty(&container.request.on_cpus));
	REQUIRE(container_set_counts(&container) >= 0);
	REQUIRE(bundle_edit(config, &container, &adjustment) >= 0);

	edited = write_and_read(config);
	after = variables_of(edited);
	REQUIRE(json_equal(after, container.variables));
	REQUIRE(streq(bundle_lease(edited), adjustment.lease));
	REQUIRE(bundle_edit_process(edited, process) >= 0 && bundle_undo(edited) >= 0);
	undone = variables_of(edited);
	REQUIRE(json_equal(undone, before));
	return 0;
}
