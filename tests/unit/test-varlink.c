#include "lib/varlink.h"
#include "tests/unit/unit.h"

#define BUFFER(name) _cleanup_(varlink_buffer_clear) VarlinkBuffer name = {}

static void append(VarlinkBuffer *buffer, const char *text, size_t times)
{
	for (size_t i = 0; i < times; i++)
		assert_int_equal(varlink_buffer_append(buffer, text, strlen(text)), 0);
}

static void finish(VarlinkBuffer *buffer, const char *text)
{
	assert_int_equal(varlink_buffer_append(buffer, text, strlen(text) + 1), 0);
}

static int take(VarlinkBuffer *buffer, bool limited, Error *error)
{
	_cleanup_(json_decrefp) json_t *message = NULL;
	int r = varlink_buffer_take(buffer, limited, &message, error);

	assert_int_equal(message != NULL, r == 1);
	return r;
}

static void test_a_message_is_compact_json_and_a_nul(void **state)
{
	static const char expected[] = "{\"method\":\"a.B\",\"speed\":0.1}";
	_cleanup_(json_decrefp) json_t *message = NULL;
	BUFFER(buffer);

	message = json_pack("{s:s,s:f}", "method", "a.B", "speed", 0.1);
	assert_int_equal(varlink_buffer_append_message(&buffer, message), 0);
	assert_int_equal(buffer.size, sizeof(expected));
	assert_memory_equal(buffer.data, expected, sizeof(expected));
}

static void test_a_message_that_cannot_be_written_leaves_no_piece(void **state)
{
	_cleanup_(json_decrefp) json_t *message = NULL;
	BUFFER(buffer);

	message = json_pack("{s:o}", "name", json_string_nocheck("\xff"));
	finish(&buffer, "{}");
	assert_true(varlink_buffer_append_message(&buffer, message) < 0);
	assert_int_equal(buffer.size, 3);
}

static void test_messages_survive_any_split(void **state)
{
	static const char stream[] = "{\"n\":0}\0{\"n\":1,\"s\":\"é\"}\0 {\"n\":2}\n";

	for (size_t piece = 1; piece <= sizeof(stream); piece++) {
		BUFFER(buffer);
		json_t *message;
		int taken = 0;

		for (size_t at = 0; at < sizeof(stream); at += piece) {
			size_t size = MIN(piece, sizeof(stream) - at);

			assert_int_equal(varlink_buffer_append(&buffer, stream + at, size), 0);
			while (varlink_buffer_take(&buffer, true, &message, NULL) == 1) {
				assert_int_equal(json_get_integer(message, "n"), taken++);
				json_decref(message);
			}
		}
		assert_int_equal(taken, 3);
		assert_null(buffer.data);
	}
}

static void test_what_is_no_object_costs_one_message(void **state)
{
	static const char *const texts[] = { "",
					     "{",
					     "[1]",
					     "7",
					     "{}{}",
					     "{\"a\":1,\"a\":2}",
					     "{\"a\":\"\xff\"}",
					     "{\"a\":\"\\u0000\"}",
					     "\"\\" };

	ARRAY_FOREACH(text, texts, ELEMENTSOF(texts)) {
		Error error = {};
		BUFFER(buffer);

		finish(&buffer, *text);
		finish(&buffer, "{}");
		assert_int_equal(take(&buffer, true, &error), -EBADMSG);
		assert_contains(error.message, "one JSON object");
		assert_int_equal(take(&buffer, true, NULL), 1);
		assert_int_equal(take(&buffer, true, NULL), 0);
	}
}

static void test_length_is_limited_before_the_end_arrives(void **state)
{
	Error error = {};
	BUFFER(buffer);

	append(&buffer, "{      }", 1);
	append(&buffer, "        ", VARLINK_CALL_MAX / 8 - 1);
	assert_int_equal(take(&buffer, true, NULL), 0);
	append(&buffer, " ", 1);
	assert_int_equal(take(&buffer, true, &error), -EMSGSIZE);
	assert_contains(error.message, "4 MiB");
	finish(&buffer, "");
	assert_int_equal(take(&buffer, false, NULL), 1);
}

static void append_nested(VarlinkBuffer *buffer, size_t depth)
{
	append(buffer, "{\"a\\\\\":", 1);
	append(buffer, "[", depth - 1);
	append(buffer, "]", depth - 1);
	finish(buffer, "}");
}

static void test_depth_is_limited(void **state)
{
	Error error = {};
	BUFFER(buffer);

	append_nested(&buffer, VARLINK_DEPTH_MAX);
	append_nested(&buffer, VARLINK_DEPTH_MAX + 1);
	assert_int_equal(take(&buffer, true, NULL), 1);
	assert_int_equal(take(&buffer, true, &error), -EMSGSIZE);
	assert_contains(error.message, "levels deep");
}

static void test_values_are_limited_but_not_inside_strings(void **state)
{
	Error error = {};
	BUFFER(buffer);

	append(&buffer, "{\"a\":\"\\\"", 1);
	append(&buffer, "[,", VARLINK_VALUES_MAX);
	finish(&buffer, "\"}");
	assert_int_equal(take(&buffer, true, NULL), 1);

	append(&buffer, "{\"a\":[", 1);
	append(&buffer, "0,", VARLINK_VALUES_MAX);
	finish(&buffer, "0]}");
	assert_int_equal(take(&buffer, true, &error), -EMSGSIZE);
	assert_contains(error.message, "values at most");
}

static void test_errors_come_back_as_they_went(void **state)
{
	static const int codes[] = { EINVAL, EBUSY,   ERANGE,     EPERM,   ENOENT, ESRCH,
				     EDQUOT, ENODATA, EOPNOTSUPP, ETXTBSY, ENOBUFS };

	ARRAY_FOREACH(code, codes, ELEMENTSOF(codes))
		assert_int_equal(varlink_error_code(varlink_error_name(-*code)), -*code);
	assert_string_equal(varlink_error_name(-EBUSY), "io.numapin.Manager.NoRoom");
	assert_string_equal(varlink_error_name(-ENOMEM), "io.numapin.Manager.Failed");
	assert_int_equal(varlink_error_code("io.numapin.Manager.Failed"), -EIO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_message_is_compact_json_and_a_nul),
		cmocka_unit_test(test_a_message_that_cannot_be_written_leaves_no_piece),
		cmocka_unit_test(test_messages_survive_any_split),
		cmocka_unit_test(test_what_is_no_object_costs_one_message),
		cmocka_unit_test(test_length_is_limited_before_the_end_arrives),
		cmocka_unit_test(test_depth_is_limited),
		cmocka_unit_test(test_values_are_limited_but_not_inside_strings),
		cmocka_unit_test(test_errors_come_back_as_they_went),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
