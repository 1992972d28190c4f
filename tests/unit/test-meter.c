/* When a job counts as idle or steady, on a simulated clock. */
#include "daemon/process/meter.h"
#include "tests/unit/unit.h"

#define STEP (20 * USEC_PER_MSEC)
#define SECONDS(count) ((uint64_t)((count) * (double)USEC_PER_SEC))

/* An owner beside a background job that borrows whenever it may. */
typedef struct Owner {
	Meter meter;
	uint64_t now;
	bool lending;
} Owner;

static void owner_clear(Owner *owner)
{
	meter_clear(&owner->meter);
}

#define OWNER(is_newcomer)                                                                         \
	_cleanup_(owner_clear) Owner owner = { .now = SECONDS(100) };                              \
	meter_start(&owner.meter, &(Lease){}, (is_newcomer), owner.now)

static void spend(Owner *owner, double seconds, unsigned cpus)
{
	for (uint64_t end = owner->now + SECONDS(seconds); owner->now < end;) {
		const Use *use = &owner->meter.use;

		meter_note(&owner->meter, &(Lease){}, (UseSample){ cpus, !cpus, STEP },
			   owner->now += STEP);
		owner->lending = use->settled && use->peak == 0;
	}
}

static void test_a_newcomer_lends_at_once_and_any_other_after_two_seconds(void **state)
{
	for (int is_newcomer = 0; is_newcomer <= 1; is_newcomer++) {
		OWNER(is_newcomer);

		spend(&owner, 1.9, 0);
		assert_int_equal(owner.lending, is_newcomer);
		spend(&owner, 0.2, 0);
		assert_true(owner.lending);
	}
}

static void test_one_reading_recalls_and_two_idle_seconds_lend_again(void **state)
{
	OWNER(true);

	spend(&owner, 0.1, 0);
	for (int i = 0; i < 3; i++) {
		spend(&owner, 0.02, 1);
		assert_false(owner.lending);
		spend(&owner, 1.9, 0);
		assert_false(owner.lending);
		spend(&owner, 0.4, 0);
		assert_true(owner.lending);
		spend(&owner, 3, 0);
	}
}

static void test_a_job_is_steady_after_a_second_without_a_break_and_until_the_next(void **state)
{
	OWNER(true);

	for (int i = 0; i < 20; i++) {
		spend(&owner, 0.9, 56);
		assert_false(owner.meter.use.steady);
		spend(&owner, 0.02, 0);
	}
	spend(&owner, 1.1, 56);
	assert_true(owner.meter.use.steady);
	spend(&owner, 0.02, 0);
	assert_false(owner.meter.use.steady);
}

static void test_loading_a_model_on_one_thread_is_no_steady_work(void **state)
{
	OWNER(true);

	spend(&owner, 9, 1);
	assert_false(owner.meter.use.steady);
	spend(&owner, 2, 1);
	assert_true(owner.meter.use.steady);
}

static void test_claims_without_work_are_false_after_three_looks(void **state)
{
	OWNER(true);

	for (int look = 1; look <= 3; look++) {
		meter_note_claim(&owner.meter, true);
		assert_int_equal(owner.meter.use.claims_are_false, look == 3);
	}
	owner.meter.use.average = 1;
	meter_note_claim(&owner.meter, true);
	assert_false(owner.meter.use.claims_are_false);
}

static void test_the_peak_falls_to_what_the_job_still_uses(void **state)
{
	OWNER(false);

	spend(&owner, 1, 56);
	spend(&owner, 1.9, 3);
	assert_int_equal(owner.meter.use.peak, 56);
	spend(&owner, 0.4, 3);
	assert_int_equal(owner.meter.use.peak, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_newcomer_lends_at_once_and_any_other_after_two_seconds),
		cmocka_unit_test(test_one_reading_recalls_and_two_idle_seconds_lend_again),
		cmocka_unit_test(
			test_a_job_is_steady_after_a_second_without_a_break_and_until_the_next),
		cmocka_unit_test(test_loading_a_model_on_one_thread_is_no_steady_work),
		cmocka_unit_test(test_claims_without_work_are_false_after_three_looks),
		cmocka_unit_test(test_the_peak_falls_to_what_the_job_still_uses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
