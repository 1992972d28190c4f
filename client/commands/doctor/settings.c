#include "client/commands/doctor/settings.h"

/* MKL_DOMAIN_NUM_THREADS has a name before its count, and -1 stands for a default. */
static unsigned count_in_value(const char *value)
{
	return count_in_text(strchr(value, '=') ? strchr(value, '=') + 1 : value);
}

static RuntimeSetting setting_make(const char *name, size_t length, const char *value,
				   bool is_option)
{
	return (RuntimeSetting){ name, value, (int)MIN(length, NAME_MAX), count_in_value(value),
				 is_option };
}

RuntimeSetting setting_of_option(const char *const *options, const char *word, const char *next)
{
	STRINGS_FOREACH(option, options) {
		const char *rest = **option == '-' ? startswith(word, *option) : NULL;
		size_t length = strlen(*option);

		if (rest && !*rest && next)
			return setting_make(*option, length, next, true);
		if (rest && (*rest == '=' || (length == 2 && isdigit((unsigned char)*rest))))
			return setting_make(*option, length, rest + (*rest == '='), true);
	}
	return (RuntimeSetting){};
}

RuntimeSetting setting_of_variable(const JobMember *member, const char *name)
{
	const char *value = words_variable(&member->environment, name);
	RuntimeSetting setting =
		value ? setting_make(name, strlen(name), value, false) : (RuntimeSetting){};

	setting.member = member;
	return setting;
}

const char *words_after(const Words *words, const char *word)
{
	word += strlen(word) + 1;
	return word < words->text + words->size ? word : NULL;
}

/* Of several, such as one for prompts and one for tokens, the largest. */
static RuntimeSetting find_option(const JobMember *member, const char *const *options)
{
	RuntimeSetting largest = {};

	WORDS_FOREACH(word, &member->arguments) {
		RuntimeSetting setting =
			setting_of_option(options, word, words_after(&member->arguments, word));

		if (setting.name && (!largest.name || setting.count > largest.count))
			largest = setting;
	}
	largest.member = member;
	return largest;
}

const char *runtime_count_variable(const Runtime *runtime, size_t index)
{
	STRINGS_FOREACH(name, runtime->overrides)
		if (index-- == 0)
			return *name;
	return index == 0 ? runtime->variable : index == 1 ? runtime->former_variable : NULL;
}

static bool member_has_openmp(const JobMember *member)
{
	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count)
		if (library->runtime && library->runtime->is == POOL_OPENMP)
			return true;
	return false;
}

RuntimeSetting member_count(const JobMember *member, const Runtime *runtime, bool reads_variable)
{
	RuntimeSetting setting = find_option(member, runtime->options);
	RuntimeSetting limit = setting_of_variable(member, OPENMP_LIMIT);
	const char *name;

	for (size_t i = 0;
	     reads_variable && !setting.name && (name = runtime_count_variable(runtime, i)); i++)
		setting = setting_of_variable(member, name);
	if (limit.count && (!setting.count || limit.count < setting.count) &&
	    (runtime->is | runtime->drives) & POOL_OPENMP && member_has_openmp(member))
		return limit;
	return setting;
}

static RuntimeSetting match_count(const char *word, const char *next, bool is_option, unsigned busy)
{
	const char *equals = strchrnul(word, '='), *mention = strcasestr(word, "thread");
	const char *value = *equals ? equals + 1 : next;
	RuntimeSetting setting;

	if (!value || !mention || mention > equals || (is_option && word[0] != '-'))
		return (RuntimeSetting){};
	setting = setting_make(word, equals - word, value, is_option);
	return setting.count > 1 && abs((int)setting.count - (int)busy) <= 1 ? setting
									     : (RuntimeSetting){};
}

RuntimeSetting member_matching_count(const JobMember *member, unsigned busy)
{
	RuntimeSetting setting = {};

	WORDS_FOREACH(word, &member->arguments)
		if (!setting.name)
			setting = match_count(word, words_after(&member->arguments, word), true,
					      busy);
	/* numapin run sets a dozen, which say nothing of what this program reads. */
	WORDS_FOREACH(word, &member->environment)
		if (!setting.name) {
			setting = match_count(word, NULL, false, busy);
			if (setting.count == setting_of_variable(member, "NUMAPIN_THREADS").count)
				setting = (RuntimeSetting){};
		}
	setting.member = member;
	return setting;
}

RuntimeSetting member_pinning(const JobMember *member)
{
	RuntimeSetting setting = {};

	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count) {
		const char *const *pins = library->runtime ? library->runtime->pins : NULL;

		if (pins && !setting.name)
			setting = find_option(member, pins);
		STRINGS_FOREACH(name, pins)
			if (!setting.name)
				setting = setting_of_variable(member, *name);
	}
	return setting;
}
