#include "client/job/weights.h"

#include <endian.h>
#include <fnmatch.h>
#include <libgen.h>

#include "client/job/gguf.h"
#include "lib/file.h"
#include "lib/text.h"

#define JSON_BYTES_MAX (8U << 20)
#define READ_BYTES (256U << 10)
#define ENTRIES_MAX 10000
#define SHARD_PATTERN "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].gguf"
#define SHARD_LENGTH strlen("-00001-of-00002.gguf")

/* A pipe's bytes are the job's, and opening a device may do something. */
static FILE *open_regular(const char *folder, const char *name, uint64_t *ret_size)
{
	char path[2 * PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	*ret_size = status.st_size;
	return fopen(path, "re");
}

static json_t *read_json(FILE *file, uint64_t size)
{
	_cleanup_(freep) char *text = size > 0 && size <= JSON_BYTES_MAX ? malloc(size) : NULL;
	size_t mark;

	if (!text || fread(text, 1, size, file) != size)
		return NULL;
	mark = size > 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
	return json_loadb(text + mark, size - mark, 0, NULL);
}

/* By the names of safetensors and of PyTorch. Half precision has the bytes of bf16. */
static Dtype dtype_of_tensor(const char *name)
{
	if (strcasestr(name, "f32") || streq(name, "float32"))
		return DTYPE_FP32;
	if (strstr(name, "16"))
		return DTYPE_BF16;
	return name[0] ? DTYPE_INT8 : DTYPE_UNSET;
}

/* The precision is that of most bytes. */
static bool safetensors_read(FILE *file, Guess *guess)
{
	_cleanup_(json_decrefp) json_t *header = NULL;
	double bytes[DTYPE_END] = {};
	const char *name;
	json_t *tensor;
	uint64_t size;

	if (fread(&size, sizeof(size), 1, file) == 1)
		header = read_json(file, le64toh(size));
	json_object_foreach(header, name, tensor) {
		const json_t *offsets = json_object_get(tensor, "data_offsets");

		bytes[dtype_of_tensor(json_get_string(tensor, "dtype"))] +=
			json_number_value(json_array_get(offsets, 1)) -
			json_number_value(json_array_get(offsets, 0));
	}
	DTYPE_FOREACH(dtype, DTYPE_ALL)
		if (bytes[dtype] > bytes[guess->dtype])
			guess->dtype = dtype;
	return json_is_object(header);
}

/* The config.json of Hugging Face's transformers. */
static void read_configuration(const char *folder, Guess *guess)
{
	static const char *const generating[] = { "CausalLM", "LMHead", "Generation", "ToSpeech",
						  "SpeechTo" };
	uint64_t size;
	_cleanup_(fclosep) FILE *file = open_regular(folder, "config.json", &size);
	_cleanup_(json_decrefp) json_t *config = file ? read_json(file, size) : NULL;
	const char *class = json_string_value(json_array_get(json_get(config, "architectures"), 0));

	if (!class)
		return;
	guess->workload = WORKLOAD_ENCODER;
	ARRAY_FOREACH(part, generating, ELEMENTSOF(generating))
		if (strstr(class, *part))
			guess->workload = WORKLOAD_DECODE;
	guess->dtype = guess->dtype ?: dtype_of_tensor(json_get_string(config, "torch_dtype"));
}

/* The bytes of the files that match, and the first of them by name. */
static uint64_t find_files(const char *folder, const char *prefix, const char *pattern,
			   char first[static NAME_MAX + 1])
{
	_cleanup_(closedirp) DIR *directory = opendir(folder);
	const struct dirent *entry;
	uint64_t bytes = 0;

	first[0] = '\0';
	for (int i = 0; directory && i < ENTRIES_MAX && (entry = readdir(directory)); i++) {
		const char *rest = startswith(entry->d_name, prefix);
		struct stat status;

		if (!rest || fnmatch(pattern, rest, FNM_CASEFOLD | FNM_PERIOD) != 0 ||
		    fstatat(dirfd(directory), entry->d_name, &status, 0) < 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		bytes = MIN(bytes + status.st_size, (uint64_t)INT64_MAX);
		if (!first[0] || strcmp(entry->d_name, first) < 0)
			strcpy(first, entry->d_name);
	}
	return bytes;
}

/* Pages stay on the node that first read them, and the job has none yet: so none is left cached. */
static bool read_header(const char *folder, const char *name, bool (*reader)(FILE *, Guess *),
			Guess *guess)
{
	_cleanup_(freep) char *buffer = malloc(READ_BYTES);
	_cleanup_(fclosep) FILE *file = open_regular(folder, name, &guess->bytes);
	bool was_cached, known;

	if (!file || !buffer || setvbuf(file, buffer, _IOFBF, READ_BYTES) != 0)
		return false;
	(void)posix_fadvise(fileno(file), 0, 0, POSIX_FADV_RANDOM);
	was_cached = file_is_cached_at(fileno(file), 0);
	known = reader(file, guess);
	if (!was_cached)
		(void)posix_fadvise(fileno(file), 0, lseek(fileno(file), 0, SEEK_CUR),
				    POSIX_FADV_DONTNEED);
	return known;
}

static Guess guess_of_file(const char *folder, const char *name)
{
	char first[NAME_MAX + 1];
	Guess guess = {};

	if (read_header(folder, name, gguf_read, &guess)) {
		/* llama.cpp is given a split model's first part, and finds the others itself. */
		if (fnmatch("*" SHARD_PATTERN, name, 0) == 0)
			guess.bytes =
				find_files(folder, strndupa(name, strlen(name) - SHARD_LENGTH),
					   SHARD_PATTERN, first);
		return guess;
	}
	if (!read_header(folder, name, safetensors_read, &guess))
		return (Guess){};
	read_configuration(folder, &guess);
	return guess;
}

static Guess guess_of_folder(const char *folder)
{
	char first[NAME_MAX + 1];
	uint64_t bytes = find_files(folder, "", "*.safetensors", first);
	Guess guess = {};

	/* A folder's GGUF files are mostly one model in several precisions, so they are not added.
	 */
	if (bytes || find_files(folder, "", "*.gguf", first))
		guess = guess_of_file(folder, first);
	else
		read_configuration(folder, &guess);
	if (bytes && guess.bytes)
		guess.bytes = bytes;
	return guess;
}

Guess weights_guess(const char *path)
{
	char folder[PATH_MAX], name[PATH_MAX];
	struct stat status;
	Guess guess;

	if (stat(path, &status) < 0)
		return (Guess){};
	snprintf(folder, sizeof(folder), "%s", path);
	snprintf(name, sizeof(name), "%s", path);
	guess = S_ISDIR(status.st_mode) ? guess_of_folder(path)
					: guess_of_file(dirname(folder), basename(name));
	guess_set_source(&guess, basename(name));
	return guess;
}
