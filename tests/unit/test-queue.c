#include "tests/unit/stage.h"

#define WAITING 1

typedef struct Caller {
	Stage *stage;
	int result;
	Error error;
} Caller;

static void on_done(int result, const PlacementRequest *wanted, const Plan *plan, Error *error,
		    void *userdata)
{
	_cleanup_(leases_clear) Leases granted = {};
	Lease draft = placement_request_draft(wanted, LEASE_RESERVED);
	Caller *caller = userdata;

	caller->error = *error;
	caller->result = result < 0 ? result
				    : allocator_grant(&caller->stage->allocator, plan, &draft, NULL,
						      &granted, error);
}

static int submit(Caller *caller, PlacementRequest wanted, IfFull if_full)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	_cleanup_(plan_clear) Plan plan = {};

	wanted.if_full = if_full;
	assert_int_equal(lease_table_begin(caller->stage->table, &transaction, NULL), 0);
	caller->result = queue_submit(&caller->stage->queue, &wanted, on_done, caller, &plan,
				      &caller->error);
	return caller->result;
}

static void release(Stage *stage, const Lease *lease)
{
	allocator_release(&stage->allocator, lease, "released");
	stage_settle(stage);
}

static void test_a_user_is_served_in_order_and_holds_up_no_other(void **state)
{
	Stage *stage = *state;
	const Lease *held = stage_reserve(stage, "held", 3);
	Caller large = { stage }, small = { stage }, other = { stage };
	PlacementRequest others = stage_request(stage, "other", 1);

	assert_int_equal(submit(&large, stage_request(stage, "large", 2), IF_FULL_WAIT), WAITING);
	assert_int_equal(submit(&small, stage_request(stage, "small", 1), IF_FULL_FAIL), -EBUSY);
	assert_contains(small.error.message, "an earlier request");
	assert_int_equal(submit(&small, stage_request(stage, "small", 1), IF_FULL_WAIT), WAITING);
	others.uid++;
	assert_int_equal(submit(&other, others, IF_FULL_FAIL), 0);

	release(stage, held);
	assert_events(stage, "held granted;held released;large granted;small granted;");
	assert_int_equal(lease_table_leases(stage->table)->count, 2);
}

static void test_a_cancelled_wait_lets_the_next_one_pass(void **state)
{
	Stage *stage = *state;
	Caller large = { stage }, small = { stage };

	stage_reserve(stage, "held", 3);
	submit(&large, stage_request(stage, "large", 2), IF_FULL_WAIT);
	submit(&small, stage_request(stage, "small", 1), IF_FULL_WAIT);
	queue_cancel(&stage->queue, &large);
	stage_settle(stage);
	assert_int_equal(large.result, WAITING);
	assert_events(stage, "held granted;small granted;");
}

static void test_a_wait_ends_at_its_deadline(void **state)
{
	Stage *stage = *state;
	PlacementRequest wanted = stage_request(stage, "late", 1);
	Caller caller = { stage };

	stage_reserve(stage, "held", 4);
	wanted.wait_timeout = 1000;
	assert_int_equal(submit(&caller, wanted, IF_FULL_WAIT), WAITING);
	while (caller.result == WAITING)
		assert_true(sd_event_run(stage->allocator.event, UINT64_MAX) >= 0);
	assert_int_equal(caller.result, -EBUSY);
	assert_contains(caller.error.message, "gave up after 1 ms: no room for 1 core");
	assert_int_equal(lease_table_leases(stage->table)->count, 1);
}

static void test_only_a_limit_that_can_pass_is_waited_for(void **state)
{
	Stage *stage = *state;
	const Lease *held = stage_reserve(stage, "held", 1);
	PlacementRequest exempt = stage_request(stage, "exempt", 2);
	Caller caller = { stage }, second = { stage };

	stage->config.limits.max_cores = stage->config.limits.max_waiting = 1;
	exempt.exempt = true;
	assert_int_equal(submit(&caller, exempt, IF_FULL_FAIL), 0);
	assert_int_equal(submit(&caller, stage_request(stage, "a", 2), IF_FULL_WAIT), -EDQUOT);
	assert_int_equal(submit(&caller, stage_request(stage, "a", 1), IF_FULL_FAIL), -EUSERS);
	assert_int_equal(submit(&caller, stage_request(stage, "a", 1), IF_FULL_WAIT), WAITING);
	assert_int_equal(submit(&second, stage_request(stage, "b", 1), IF_FULL_WAIT), -EDQUOT);
	assert_contains(second.error.message, "1 request waiting at most");
	release(stage, held);
	assert_events(stage, "held granted;held released;a granted;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		stage_test(test_a_user_is_served_in_order_and_holds_up_no_other),
		stage_test(test_a_cancelled_wait_lets_the_next_one_pass),
		stage_test(test_a_wait_ends_at_its_deadline),
		stage_test(test_only_a_limit_that_can_pass_is_waited_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
