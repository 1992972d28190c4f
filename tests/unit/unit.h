/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "lib/id-set.h"

#include <cmocka.h>

static inline IdSet set_of(const char *list)
{
	IdSet set = {};

	assert_int_equal(id_set_parse(list, &set), 0);
	return set;
}

#define assert_set(set, list) assert_string_equal(ID_SET_TEXT(set), (list))

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr((text), (part)))                                                       \
			fail_msg("\"%s\" does not contain \"%s\"", (text), (part));                \
	} while (0)
