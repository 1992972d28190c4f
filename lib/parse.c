#include "lib/parse.h"

#include <math.h>

#include "lib/clock.h"

typedef struct Unit {
	const char *name;
	uint64_t factor;
} Unit;

int parse_unsigned(const char *text, unsigned minimum, unsigned maximum, unsigned *ret_value)
{
	unsigned long long value;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return -EINVAL;
	value = strtoull(text, &end, 10);
	if (*end)
		return -EINVAL;
	if (value < minimum || value > maximum)
		return -ERANGE;
	*ret_value = value;
	return 0;
}

/* No program of ours calls setlocale(), so strtod() always expects a point. */
static int parse_leading_number(const char *text, double *ret_value, const char **ret_rest)
{
	char copy[64], *end, *comma;
	size_t length = strspn(text, "0123456789+-.,eE");
	double value;

	if (length >= sizeof(copy))
		return -ERANGE;
	memcpy(copy, text, length);
	copy[length] = '\0';
	comma = strchr(copy, ',');
	/* "1,024" is a thousand to some and one to others. */
	if (comma && strspn(comma + 1, "0123456789") == 3 &&
	    !startswith(copy + strspn(copy, "+-"), "0,"))
		return -EINVAL;
	if (comma)
		*comma = '.';
	value = strtod(copy, &end);
	if (end == copy)
		return -EINVAL;
	if (!isfinite(value))
		return -ERANGE;
	*ret_value = value;
	*ret_rest = text + (end - copy);
	return 0;
}

int parse_double(const char *text, double *ret_value)
{
	const char *rest;
	double value;
	int r;

	r = parse_leading_number(text, &value, &rest);
	if (r < 0)
		return r;
	if (*rest)
		return -EINVAL;
	*ret_value = value;
	return 0;
}

static int parse_quantity(const char *text, const Unit *units, size_t count, uint64_t *ret_value)
{
	const char *rest;
	uint64_t whole;
	double value;
	int r;

	r = parse_leading_number(text, &value, &rest);
	if (r < 0)
		return r;
	rest += strspn(rest, " ");
	ARRAY_FOREACH(unit, units, count) {
		if (strcasecmp(rest, unit->name) != 0)
			continue;
		value *= (double)unit->factor;
		if (value < 0 || value > (double)(UINT64_C(1) << 60))
			return -ERANGE;
		/* To the nearest: 1.001 s falls just short of 1001 ms in binary. */
		whole = (uint64_t)value;
		*ret_value = whole + (value - (double)whole >= 0.5);
		return 0;
	}
	return -EINVAL;
}

#define SIZE_UNITS(letter, shift)                                                                  \
	{ letter, UINT64_C(1) << (shift) }, { letter "B", UINT64_C(1) << (shift) },                \
	{                                                                                          \
		letter "iB", UINT64_C(1) << (shift)                                                \
	}

int parse_size(const char *text, uint64_t *ret_bytes)
{
	static const Unit units[] = {
		{ "", 1 },           { "B", 1 },          SIZE_UNITS("K", 10),
		SIZE_UNITS("M", 20), SIZE_UNITS("G", 30), SIZE_UNITS("T", 40),
	};

	return parse_quantity(text, units, ELEMENTSOF(units), ret_bytes);
}

int parse_duration(const char *text, uint64_t *ret_usec)
{
	static const Unit units[] = {
		{ "", USEC_PER_SEC },         { "ms", USEC_PER_MSEC },
		{ "s", USEC_PER_SEC },        { "sec", USEC_PER_SEC },
		{ "m", 60 * USEC_PER_SEC },   { "min", 60 * USEC_PER_SEC },
		{ "h", 3600 * USEC_PER_SEC }, { "d", 86400 * USEC_PER_SEC },
	};

	return parse_quantity(text, units, ELEMENTSOF(units), ret_usec);
}

int parse_boolean(const char *text, bool *ret_value)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	int index = parse_word(text, words, ELEMENTSOF(words));

	if (index < 0)
		return index;
	*ret_value = index % 2;
	return 0;
}

int parse_word(const char *text, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (words[i] && strcasecmp(text, words[i]) == 0)
			return (int)i;
	return -EINVAL;
}

int parse_choice(const char *text, const char *choices, char separator)
{
	for (int index = 0; *choices; index++) {
		size_t length = strchrnul(choices, separator) - choices;

		if (strlen(text) == length && strncasecmp(choices, text, length) == 0)
			return index;
		choices += length + (choices[length] == separator);
	}
	return -EINVAL;
}
