#include "client/job/recognise.h"

#include <fnmatch.h>

#include "client/job/weights.h"
#include "lib/runtime.h"

/* They generate tokens or speech frames one at a time. Python's modules are among them. */
static const char *const servers[] = {
	"llama-server",
	"llama-cli",
	"llama-run",
	"llama_cpp.server",
	"*llamafile",
	"llamafile-*",
	"ollama",
	"koboldcpp*",
	"local-ai",
	"vllm",
	"vllm.entrypoints.*",
	"sglang",
	"sglang.launch_server",
	"text-generation-launcher",
	"whisper",
	"whisper-server",
	"whisper-cli",
	"whisperfile",
	"faster-whisper-server",
	"tts-server",
	NULL,
};

/* Of those, the ones that bind each rank to a list of CPUs, or else to a node. */
static const char *const binding_servers[] = { "vllm*", "sglang*", NULL };
/* Their options that multiply the ranks. */
static const char *const rank_options[] = {
	"-[tpd]p",
	"--[tpd]p",
	"--[tpd]p[-_]size",
	"--tensor[-_]parallel*",
	"--pipeline[-_]parallel*",
	"--data[-_]parallel[-_]size",
	NULL,
};

/* What may stand before the program: those that start another, and their options and variables. */
static const char *const preludes[] = {
	"python*", "env", "nice", "nohup",  "setsid", "stdbuf", "time",   "timeout",
	"uv",      "uvx", "run",  "*-init", "tini",   "-*",     "[0-9]*", NULL,
};

/* The options with which servers take weights that need not be named as GGUF. */
static const char *const model_options[] = { "-m", "--model", "--model-path", "serve", NULL };

static bool matches(const char *word, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, word, 0) == 0)
			return true;
	return false;
}

/* NULL for a program that is none of the known ones. */
static const char *find_server(char *const *words)
{
	for (; *words; words++) {
		const char *name = basename(*words);

		if (strchr(*words, '='))
			continue;
		if (matches(name, servers))
			return name;
		if (!matches(name, preludes))
			break;
	}
	return NULL;
}

/* Of several, the largest: the others are a draft model, an adapter or an image encoder. */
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
		    !(is_server && matches(name, model_options)))
			continue;
		guess = weights_guess(path);
		if (guess_is_empty(&best) || guess.bytes > best.bytes)
			best = guess;
	}
	return best;
}

static unsigned count_ranks(char *const *words)
{
	unsigned ranks = 1;

	for (; *words; words++) {
		const char *equals = strchrnul(*words, '='),
			   *value = *equals ? equals + 1 : words[1];
		char name[32];

		snprintf(name, sizeof(name), "%.*s", (int)MIN(equals - *words, INT_MAX), *words);
		if (value && matches(name, rank_options))
			ranks = MIN((uint64_t)ranks * MAX(count_in_text(value), 1U), ID_SET_SIZE);
	}
	return ranks;
}

bool recognise_count_argument(char *const *words)
{
	if (!startswith(find_server(words) ?: "", "llama-"))
		return false;
	while (*words && !llama_takes_count(*words))
		words++;
	return *words != NULL;
}

Guess recognise_program(char *const *words)
{
	const char *server = find_server(words);
	Guess guess = { .workload = server ? WORKLOAD_DECODE : WORKLOAD_UNSET };

	if (server)
		guess_set_source(&guess, server);
	if (server && matches(server, binding_servers))
		guess.ranks = count_ranks(words);
	return guess;
}

Guess recognise_work(const char *model, char *const *words)
{
	Guess program = recognise_program(words), guess = model ? weights_guess(model) : (Guess){};

	if (guess_is_empty(&guess))
		guess = guess_of_arguments(words, !guess_is_empty(&program));
	if (guess_is_empty(&guess))
		return program;
	guess.workload = guess.workload ?: program.workload;
	guess.ranks = program.ranks;
	return guess;
}
