#include "client/job/recognise.h"

#include "client/job/programs.h"
#include "client/job/weights.h"

/* Server options whose value is a model, even where its name does not end in .gguf. */
static const char *const model_options[] = { "-m", "--model", "--model-path", "serve", NULL };

/* Of several models, takes the largest: the others are draft models, adapters or image encoders. */
static Guess guess_of_arguments(char *const *words, bool is_server)
{
	const char *option = "";
	Guess best = {};

	for (; *words; option = *words++) {
		const char *equals = **words == '-' ? strchr(*words, '=') : NULL;
		const char *path = equals ? equals + 1 : *words;
		char name[32];
		Guess guess;

		snprintf(name, sizeof(name), "%.*s", equals ? (int)(equals - *words) : INT_MAX,
			 equals ? *words : option);
		if (strcasecmp(strrchr(path, '.') ?: "", ".gguf") != 0 &&
		    !(is_server && word_matches(name, model_options)))
			continue;
		guess = weights_guess(path);
		if (!guess_knows_work(&best) || guess.bytes > best.bytes)
			best = guess;
	}
	return best;
}

Guess recognise_work(const char *model, char *const *words)
{
	Guess guess = recognise_program(words, OWN_VARIABLES);
	Guess weights = model ? weights_guess(model) : (Guess){};

	if (!guess_knows_work(&weights))
		weights = guess_of_arguments(words, guess_knows_work(&guess));
	if (!guess_knows_work(&weights))
		return guess;
	guess.workload = weights.workload ?: guess.workload;
	guess.dtype = weights.dtype;
	guess.bytes = weights.bytes;
	strcpy(guess.source, weights.source);
	return guess;
}
