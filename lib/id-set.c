#include "lib/id-set.h"

#define WORDS ELEMENTSOF(((IdSet *)NULL)->words)

/* The first word from `word` on that has a member, or WORDS. Every walk ends with this search. */
static size_t skip_empty_words(const IdSet *set, size_t word)
{
	for (const unsigned long *w = set->words + word; word + 8 <= WORDS; word += 8, w += 8)
		if (w[0] | w[1] | w[2] | w[3] | w[4] | w[5] | w[6] | w[7])
			break;
	while (word < WORDS && !set->words[word])
		word++;
	return word;
}

int id_set_next(const IdSet *set, int after)
{
	size_t id = after + 1, word = id / ID_SET_WORD_BITS;
	unsigned long rest = word < WORDS ? set->words[word] >> (id % ID_SET_WORD_BITS) : 0;

	if (rest)
		return (int)id + __builtin_ctzl(rest);
	word = word < WORDS ? skip_empty_words(set, word + 1) : WORDS;
	return word < WORDS ? (int)word * ID_SET_WORD_BITS + __builtin_ctzl(set->words[word]) : -1;
}

unsigned id_set_count(const IdSet *set)
{
	unsigned count = 0;

	for (size_t i = 0; (i = skip_empty_words(set, i)) < WORDS; i++)
		count += __builtin_popcountl(set->words[i]);
	return count;
}

bool id_set_is_empty(const IdSet *set)
{
	return id_set_first(set) < 0;
}

bool id_set_equal(const IdSet *a, const IdSet *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool id_set_overlaps(const IdSet *a, const IdSet *b)
{
	unsigned long common = 0;

	for (size_t i = 0; i < WORDS; i++)
		common |= a->words[i] & b->words[i];
	return common != 0;
}

bool id_set_contains(const IdSet *whole, const IdSet *part)
{
	unsigned long outside = 0;

	for (size_t i = 0; i < WORDS; i++)
		outside |= part->words[i] & ~whole->words[i];
	return outside == 0;
}

void id_set_unite(IdSet *restrict set, const IdSet *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] |= other->words[i];
}

void id_set_intersect(IdSet *restrict set, const IdSet *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] &= other->words[i];
}

void id_set_subtract(IdSet *restrict set, const IdSet *other)
{
	for (size_t i = 0; i < WORDS; i++)
		set->words[i] &= ~other->words[i];
}

void id_set_intersect_unless_empty(IdSet *set, const IdSet *other)
{
	if (id_set_overlaps(set, other))
		id_set_intersect(set, other);
}

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static int read_id(const char **cursor)
{
	const char *text = skip_space(*cursor);
	int id = 0;

	if (!isdigit((unsigned char)*text))
		return -EINVAL;
	for (; isdigit((unsigned char)*text); text++) {
		id = id * 10 + (*text - '0');
		if (id >= ID_SET_SIZE)
			return -ERANGE;
	}
	*cursor = skip_space(text);
	return id;
}

/* By the word, since one call to the service can hold half a million of the longest ranges. */
static void add_range(IdSet *set, int first, int last)
{
	int low = first / ID_SET_WORD_BITS, high = last / ID_SET_WORD_BITS;
	unsigned long from = ~0UL << (first % ID_SET_WORD_BITS);
	unsigned long to = ~0UL >> (ID_SET_WORD_BITS - 1 - last % ID_SET_WORD_BITS);

	if (low == high) {
		set->words[low] |= from & to;
		return;
	}
	set->words[low] |= from;
	memset(&set->words[low + 1], 0xff, (high - low - 1) * sizeof(set->words[0]));
	set->words[high] |= to;
}

int id_set_parse(const char *text, IdSet *ret_set)
{
	IdSet set = {};

	for (bool more = *skip_space(text); more; more = *text++ == ',') {
		int first = read_id(&text), last = first;

		if (first >= 0 && *text == '-') {
			text++;
			last = read_id(&text);
		}
		if (last < 0)
			return last;
		if (last < first || (*text && *text != ','))
			return -EINVAL;
		add_range(&set, first, last);
	}
	*ret_set = set;
	return 0;
}

char *id_set_format(const IdSet *set, char buffer[static ID_SET_TEXT_MAX])
{
	size_t used = 0;

	buffer[0] = '\0';
	ID_SET_FOREACH(id, set) {
		int first = id;

		while (id_set_has(set, id + 1))
			id++;
		used += snprintf(buffer + used, ID_SET_TEXT_MAX - used, used ? ",%d" : "%d", first);
		if (id > first)
			used += snprintf(buffer + used, ID_SET_TEXT_MAX - used, "-%d", id);
	}
	return buffer;
}

char *short_list_format(const IdSet *set, char buffer[static SHORT_LIST_MAX])
{
	char text[ID_SET_TEXT_MAX], *last, *cut;

	if (snprintf(buffer, SHORT_LIST_MAX, "%s", id_set_format(set, text)) < SHORT_LIST_MAX)
		return buffer;
	last = strrchr(text, ',');
	cut = memrchr(text, ',', 12);
	snprintf(buffer, SHORT_LIST_MAX, "%.*s,...%s", (int)(cut - text), text, last);
	return buffer;
}
