/* Plans without records, scored on sweeps that others have published. See docs/benchmarks.md. */
#include <math.h>

#include "lib/text.h"
#include "tests/unit/scene.h"

#define TARGET 0.92

static unsigned planned_cores(const json_t *sweep)
{
	SCENE(json_get_string(sweep, "topology"));
	const json_t *words = json_get(sweep, "request");
	char options[256] = "";

	for (size_t i = 0; i < json_array_size(words); i += 2)
		text_append(options, sizeof(options), "%s=%s ",
			    json_string_value(json_array_get(words, i)) + strlen("--"),
			    json_string_value(json_array_get(words, i + 1)));
	return id_set_count(&scene_take(scene, options)->cores);
}

/* The speed at the nearest core count, the slower of two that are as near, over the best. */
static double score(const json_t *sweep, unsigned cores)
{
	double best = 0, nearest = 0;
	int least = INT_MAX;
	const char *count;
	json_t *value;

	json_object_foreach(json_get(sweep, "by_cores"), count, value) {
		double speed = json_number_value(value);
		int distance = abs((int)strtol(count, NULL, 10) - (int)cores);

		speed = json_get_boolean(sweep, "lower_is_better") ? 1 / speed : speed;
		best = MAX(best, speed);
		if (distance < least || (distance == least && speed < nearest))
			nearest = speed;
		least = MIN(least, distance);
	}
	return nearest / best;
}

static void test_the_geometric_mean(void **state)
{
	_cleanup_(json_decrefp) json_t *sweeps = NULL;
	const json_t *sweep;
	char path[PATH_MAX];
	double sum = 0, mean;
	size_t i;

	snprintf(path, sizeof(path), "%s/../shared/published-sweeps.json",
		 getenv("NUMAPIN_SOURCE_DIR") ?: ".");
	if (access(path, F_OK) < 0)
		skip();
	sweeps = json_load_file(path, 0, NULL);
	json_array_foreach(sweeps, i, sweep) {
		unsigned cores = planned_cores(sweep);

		print_message("# %.3f on %u cores: %s\n", score(sweep, cores), cores,
			      json_get_string(sweep, "model"));
		sum += log(score(sweep, cores));
	}
	assert_true(i > 0);
	mean = exp(sum / (double)i);
	print_message("# geometric mean: %.4f\n", mean);
	assert_true(mean >= TARGET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_geometric_mean),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
