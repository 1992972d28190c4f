#include "client/job/programs.h"

#include <fnmatch.h>

#include "lib/parse.h"

#define WORKERS_MAX 1024

typedef enum Counted {
	COUNTS_NOTHING,
	COUNTS_WORKERS,
	COUNTS_TORCH_RANKS,   /* workers with one thread each, unless OMP_NUM_THREADS is set */
	COUNTS_BINDING_RANKS, /* which bind themselves: see count_ranks() */
	COUNTS_THREADS,       /* the highest of the options counts */
} Counted;

/* Names and options are shell patterns. Python's modules are among the names. */
typedef struct Program {
	const char *const *names;
	bool decodes; /* it generates tokens or speech frames one at a time */
	bool takes_gpus;
	Counted counted;
	const char *const *options;
	const char *const
		*variables;       /* that give the count without an option, the strongest first */
	bool joins_value;         /* as in -w4 */
	const char *const *flags; /* of a launcher, whose options end where its command begins */
	const char *const *pairs; /* its options that take two values */
	const char *const *device_options; /* whose value says whether it uses GPUs */
} Program;

/* clang-format off */
static const Program programs[] = {
	{ LIST("llama-server", "llama-cli", "llama-run"), .decodes = true, .takes_gpus = true,
	  COUNTS_THREADS, LIST("-t", "--threads", "-tb", "--threads-batch"),
	  .device_options = LIST("-ngl", "--gpu-layers", "--n-gpu-layers", "-dev", "--device") },
	{ LIST("vllm", "vllm.entrypoints.*", "sglang", "sglang.launch_server"), .decodes = true,
	  .takes_gpus = true, COUNTS_BINDING_RANKS, .device_options = LIST("--device") },
	{ LIST("llama_cpp.server", "*llamafile", "llamafile-*", "ollama", "koboldcpp*", "local-ai",
	       "text-generation-launcher", "whisper", "whisper-server", "whisper-cli",
	       "whisperfile", "faster-whisper-server", "tts-server"),
	  .decodes = true, .takes_gpus = true },
	{ LIST("gunicorn"), .counted = COUNTS_WORKERS, LIST("-w", "--workers"),
	  LIST("GUNICORN_CMD_ARGS", "WEB_CONCURRENCY"), .joins_value = true },
	{ LIST("uvicorn"), .counted = COUNTS_WORKERS, LIST("--workers"),
	  LIST("UVICORN_WORKERS", "WEB_CONCURRENCY") },
	{ LIST("fastapi"), .counted = COUNTS_WORKERS, LIST("--workers"), LIST("WEB_CONCURRENCY") },
	{ LIST("hypercorn"), .counted = COUNTS_WORKERS, LIST("-w", "--workers"),
	  .joins_value = true },
	{ LIST("torchrun", "torch.distributed.run", "torch.distributed.launch"), .takes_gpus = true,
	  COUNTS_TORCH_RANKS, LIST("--nproc*"), LIST("PET_NPROC_PER_NODE"),
	  .flags = LIST("-m", "--module", "--standalone", "--no[-_]python", "--run[-_]path",
			"--use[-_]env", "--virtual[-_]local[-_]rank") },
	{ LIST("mpirun", "mpirun.*", "mpiexec", "mpiexec.*"), .takes_gpus = true, COUNTS_WORKERS,
	  LIST("-[ncN]", "-np", "--n", "--np", "-ppn", "-npernode", "--npernode"),
	  .flags = LIST("-[vql]", "-*oversubscribe", "-*allow-run-as-root", "-*use-hwthread-cpus",
			"-*report-bindings", "-*tag-output", "-*display-map", "-prepend-rank",
			"-genvall"),
	  .pairs = LIST("-*mca", "-env", "-genv") },
};
/* clang-format on */

bool word_matches(const char *word, const char *const *patterns)
{
	STRINGS_FOREACH(pattern, patterns)
		if (fnmatch(*pattern, word, 0) == 0)
			return true;
	return false;
}

char *const *skip_wrappers(char *const *words)
{
	static const char *const wrappers[] = {
		"python*", "env",    "nice",   "nohup", "setsid", "stdbuf", "time", "timeout", "uv",
		"uvx",     "poetry", "pipenv", "run",   "*-init", "tini",   "-*",   "[0-9]*",  NULL,
	};

	while (*words && (strchr(*words, '=') || word_matches(basename(*words), wrappers)))
		words++;
	return words;
}

static const Program *find_program(const char *word)
{
	ARRAY_FOREACH(program, programs, word ? ELEMENTSOF(programs) : 0)
		if (word_matches(basename(word), program->names))
			return program;
	return NULL;
}

/* As in "env NAME=VALUE program", or else inherited. */
static const char *variable_for(char *const *words, const Variables *variables, const char *name)
{
	const char *value = variable_get(variables, name), *rest;

	for (char *const *end = skip_wrappers(words); words < end; words++)
		if ((rest = startswith(*words, name)) && *rest == '=')
			value = rest + 1;
	return value;
}

/* The value of the next of these options, or NULL. Moves `*cursor` past it. */
static const char *next_value(const Program *program, const char *const *options,
			      char *const **cursor)
{
	for (const char *word; (word = **cursor) && !streq(word, "--");) {
		const char *equals = strchrnul(word, '=');
		char name[64];
		int values;

		snprintf(name, sizeof(name), "%.*s", (int)MIN(equals - word, 63), word);
		++*cursor;
		if (word_matches(name, options))
			return *equals ? equals + 1 : **cursor ? *(*cursor)++ : NULL;
		name[2] = '\0';
		if (program->joins_value && word_matches(name, options))
			return word + 2;
		if (!program->flags)
			continue;
		if (word[0] != '-')
			break;
		values = *equals || word_matches(word, program->flags)
				 ? 0
				 : 1 + word_matches(word, program->pairs);
		while (values-- > 0 && **cursor)
			++*cursor;
	}
	return NULL;
}

/* 0 for a word such as "auto". */
static unsigned count_of(const char *value)
{
	unsigned count = 0;

	(void)parse_unsigned(value, 0, UINT32_MAX, &count);
	return MIN(count, WORKERS_MAX);
}

static const char *last_value(const Program *program, const char *const *options,
			      char *const *words)
{
	const char *last = NULL;

	for (const char *value; (value = next_value(program, options, &words));)
		last = value;
	return last;
}

static unsigned last_factor(const Program *program, const char *const *options, char *const *words)
{
	return MAX(count_of(last_value(program, options, words) ?: ""), 1U);
}

static bool has_option(char *const *words, const char *const *options)
{
	while (*words && !word_matches(*words, options))
		words++;
	return *words;
}

/* The data-parallel copies of the model. On one host of several, vLLM can be told to start fewer.
 */
static unsigned count_copies(const Program *program, char *const *words, unsigned hosts)
{
	const char *const *const local = LIST("-dpl", "--data[-_]parallel[-_]size[-_]local");

	if (has_option(words, LIST("--enable-dp-attention")))
		return 1;
	if (hosts == 1 && last_value(program, local, words))
		return last_factor(program, local, words);
	if (hosts == 1 && has_option(words, LIST("-dp[en]*", "--data[-_]parallel[-_]rank*",
						 "--data[-_]parallel[-_]external[-_]lb")))
		return 1;
	return last_factor(program,
			   LIST("-dp", "--dp", "--dp[-_]size", "--data-parallel",
				"--data[-_]parallel[-_]size"),
			   words);
}

/* The ranks that vLLM or SGLang starts on this host. Both accept abbreviated options. */
static unsigned count_ranks(const Program *program, char *const *words)
{
	const char *const *const factors[] = {
		LIST("-tp", "--tp", "--tp[-_]size", "--tensor", "--tensor[-_]p*"),
		LIST("-pp", "--pp", "--pp[-_]size", "--pipeline*"),
		LIST("-pcp", "--prefill[-_]context[-_]parallel*"),
	};
	unsigned hosts = last_factor(program, LIST("-n", "--nnodes"), words);
	uint64_t ranks = count_copies(program, words, hosts);

	ARRAY_FOREACH(options, factors, ELEMENTSOF(factors))
		ranks *= last_factor(program, *options, words);
	return MIN(MAX(ranks / hosts, 1U), WORKERS_MAX);
}

static unsigned count_in_options(const Program *program, char *const *words, Guess *guess)
{
	unsigned count = 0;

	if (program->counted == COUNTS_BINDING_RANKS)
		return count_ranks(program, words);
	for (const char *value; (value = next_value(program, program->options, &words));) {
		if (program->counted == COUNTS_THREADS && !count_of(value))
			return 0;
		count = MAX(count_of(value), program->counted == COUNTS_THREADS ? count : 0);
		if (streq(value, "gpu"))
			guess->gpu = GPU_USE_YES;
	}
	return count;
}

/* A variable's value is either a number or further options, as in GUNICORN_CMD_ARGS. */
static unsigned count_in_value(const Program *program, const char *value, Guess *guess)
{
	_cleanup_(freep) char *copy = strdup(value);
	char *words[64] = {}, *state = NULL;

	for (size_t i = 0; copy && i + 1 < ELEMENTSOF(words); i++)
		if (!(words[i] = strtok_r(i ? NULL : copy, " \t\n\"'", &state)))
			break;
	return count_of(value) ?: count_in_options(program, words, guess);
}

static void read_count(const Program *program, char *const *words, const Variables *variables,
		       Guess *guess)
{
	unsigned count = count_in_options(program, skip_wrappers(words) + 1, guess);
	const char *value;

	STRINGS_FOREACH(name, program->variables)
		if (!count && (value = variable_for(words, variables, *name)))
			count = count_in_value(program, value, guess);
	if (program->counted == COUNTS_THREADS)
		guess->threads = recognise_count_argument(words) ? count : 0;
	else if (count > 1)
		guess->workers = count;
	if (program->counted == COUNTS_BINDING_RANKS)
		guess->ranks = count;
	guess->wants_count = guess->workers && program->counted == COUNTS_TORCH_RANKS;
}

static void read_device(const Program *program, char *const *words, Guess *guess)
{
	for (const char *value; (value = next_value(program, program->device_options, &words));)
		if (word_matches(value, LIST("0", "none", "cpu")))
			guess->gpu = GPU_USE_NO;
		else if (guess->gpu != GPU_USE_NO && !streq(value, "auto"))
			guess->gpu = GPU_USE_YES;
}

/*
 * Reads the visible GPUs. The first variable that lists devices wins, since a later one only
 * selects among those. A later one can still hide them all. A list of UUIDs becomes "some".
 */
static void read_gpus(char *const *words, const Variables *variables, const char *const *names,
		      GpuList list)
{
	STRINGS_FOREACH(name, names) {
		const char *value = variable_for(words, variables, *name);

		if (!value || streq(value, "all") || streq(list, GPUS_NONE))
			continue;
		if (word_matches(value, LIST("", "-*", "none", "void", "NoDevFiles")))
			value = GPUS_NONE;
		else if (list[0] || strlen(value) >= sizeof(GpuList) ||
			 value[strspn(value, "0123456789,. ")])
			value = list[0] ? NULL : "some";
		if (value)
			strcpy(list, value);
	}
}

Guess recognise_program(char *const *words, const Variables *variables)
{
	char *const *command = skip_wrappers(words);
	const Program *program = find_program(*command);
	Guess guess = {};

	/* The outer variable comes first. */
	read_gpus(words, variables, LIST("NVIDIA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
		  guess.nvidia);
	read_gpus(words, variables, LIST("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), guess.amd);
	if (!guess.amd[0])
		read_gpus(words, variables, LIST("CUDA_VISIBLE_DEVICES"), guess.amd);
	read_gpus(words, variables, LIST("ZE_AFFINITY_MASK"), guess.intel);
	if (!program)
		return guess;
	guess_set_source(&guess, basename(*command));
	guess.workload = program->decodes ? WORKLOAD_DECODE : WORKLOAD_UNSET;
	guess.gpu = program->takes_gpus ? GPU_USE_LIKELY : GPU_USE_UNKNOWN;
	read_count(program, words, variables, &guess);
	read_device(program, command + 1, &guess);
	return guess;
}

bool recognise_count_argument(char *const *words)
{
	const Program *program = find_program(*skip_wrappers(words));

	while (*words && !llama_takes_count(*words))
		words++;
	return *words && program && program->counted == COUNTS_THREADS;
}
