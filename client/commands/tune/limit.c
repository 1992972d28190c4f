#include "client/commands/tune/limit.h"

#include <math.h>

#include "lib/parse.h"

int limit_parse(const char *text, Limit *ret_limit, Error *error)
{
	_cleanup_(freep) char *copy = strdup(text);
	Limit limit = { .text = text };
	char *sign, *value;
	int r;

	if (!copy)
		return -ENOMEM;
	/* Split at the last sign: the pattern may contain <= or >= too, but the value cannot. */
	value = strrchr(copy, '=');
	if (!value || value == copy || !strchr("<>", value[-1]))
		return error_set(error, -EINVAL,
				 "--limit takes 'REGEX<=VALUE' or 'REGEX>=VALUE', in quotes, not "
				 "\"%.128s\"",
				 text);
	sign = value - 1;
	limit.at_least = *sign == '>';
	value += 1 + strspn(value + 1, " ");
	for (size_t length = strlen(value); length > 0 && value[length - 1] == ' ';)
		value[--length] = '\0';
	if (parse_double(value, &limit.bound) < 0)
		return error_set(error, -EINVAL,
				 "--limit needs a plain number after %.2s, in the unit that the "
				 "command prints, not \"%.64s\"",
				 sign, value);
	while (sign > copy + 1 && sign[-1] == ' ' && sign[-2] != '\\')
		sign--;
	*sign = '\0';
	r = pattern_compile("limit", copy, &limit.pattern, error);
	if (r >= 0)
		*ret_limit = limit;
	return r;
}

double limit_worse(const Limit *limit, double a, double b)
{
	return limit->at_least ? MIN(a, b) : MAX(a, b);
}

double limit_excess(const Limit *limit, double value)
{
	if (limit_worse(limit, value, limit->bound) == limit->bound)
		return 0;
	return fabs(value - limit->bound) / MAX(fabs(value), fabs(limit->bound));
}
