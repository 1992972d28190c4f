#include "client/job/weights.h"

#include <endian.h>

#include "client/job/gguf.h"
#include "client/memory/model-files.h"
#include "lib/file.h"
#include "lib/text.h"

#define JSON_BYTES_MAX (8U << 20)
/* A tensor takes 8 values, and the 21,843 labels of ImageNet take 2 each. */
#define JSON_VALUES_MAX 250000
#define JSON_DEPTH_MAX 32
#define READ_BYTES (256U << 10)

static json_t *read_json(FILE *file, uint64_t size)
{
	_cleanup_(freep) char *text = size <= JSON_BYTES_MAX ? calloc(size + 1, 1) : NULL;
	json_t *value = NULL;
	size_t length = size;

	if (!text || fread(text, 1, size, file) != size || text_decode(&text, &length) < 0)
		return NULL;
	if (json_check_complexity(text, JSON_DEPTH_MAX, JSON_VALUES_MAX, "", NULL) >= 0)
		(void)json_parse(text, length, 0, &value, NULL);
	return value;
}

/* Takes the type names of safetensors and PyTorch. fp16 counts as bf16, which has the same size. */
static Dtype dtype_of_tensor(const char *name)
{
	if (strcasestr(name, "f32") || streq(name, "float32"))
		return DTYPE_FP32;
	if (strstr(name, "16"))
		return DTYPE_BF16;
	return name[0] ? DTYPE_INT8 : DTYPE_UNSET;
}

/* The precision is the one that most of the tensors' bytes have. */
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

/* Only regular files: reading a pipe would take the job's input, and devices have side effects. */
static FILE *open_regular(const char *folder, const char *name, uint64_t *ret_size)
{
	char path[PATH_MAX + NAME_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	*ret_size = status.st_size;
	return fopen(path, "re");
}

/*
 * Whether the model generates tokens. A class name ends in its task, as in LlamaForCausalLM. A
 * model with custom code lists its tasks in "auto_map" instead.
 */
static bool generates(const char *class, const json_t *config)
{
	static const char *const tasks[] = { "CausalLM", "LMHead",  "Generation",    "ToSpeech",
					     "SpeechTo", "MTModel", "EncoderDecoder" };

	ARRAY_FOREACH(task, tasks, ELEMENTSOF(tasks))
		if (strstr(class, *task))
			return true;
	return !strstr(class, "For") &&
	       json_get(json_get(config, "auto_map"), "AutoModelForCausalLM");
}

/* The config.json of Hugging Face's transformers. Returns whether it names a class. */
static bool read_configuration(const char *folder, Guess *guess)
{
	uint64_t size;
	_cleanup_(fclosep) FILE *file = open_regular(folder, "config.json", &size);
	_cleanup_(json_decrefp) json_t *config = file ? read_json(file, size) : NULL;
	const char *class = json_string_value(json_array_get(json_get(config, "architectures"), 0));
	/* sentence-transformers adds this file, also to embedders that are made of a decoder. */
	_cleanup_(fclosep) FILE *modules = open_regular(folder, "modules.json", &size);
	const char *dtype = json_get(config, "dtype") ? "dtype" : "torch_dtype";

	if (!class)
		return false;
	guess->workload = !modules && generates(class, config) ? WORKLOAD_DECODE : WORKLOAD_ENCODER;
	/* A quantised model's dtype is that of its activations. */
	if (!guess->dtype)
		guess->dtype = json_get(config, "quantization_config")
				       ? DTYPE_INT8
				       : dtype_of_tensor(json_get_string(config, dtype));
	return true;
}

/*
 * Drops the pages that it has brought into the page cache. They would stay on this node, and the
 * job's node is not chosen yet.
 */
static bool read_header(const char *path, bool (*reader)(FILE *, Guess *), Guess *guess)
{
	_cleanup_(freep) char *buffer = malloc(READ_BYTES);
	_cleanup_(fclosep) FILE *file = fopen(path, "re");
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

static bool read_model(const char *path, const ModelFiles *files, Guess *guess)
{
	const char *weights = files->main;
	char beside[PATH_MAX];
	bool known;

	if (!weights)
		return read_configuration(path, guess);
	if (read_header(weights, gguf_read, guess))
		return true;
	known = read_header(weights, safetensors_read, guess);
	if (!known && !files->is_folder)
		return false;
	snprintf(beside, sizeof(beside), "%.*s.", (int)(basename(weights) - weights), weights);
	return read_configuration(beside, guess) || read_configuration(path, guess) || known;
}

Guess weights_guess(const char *path)
{
	_cleanup_(model_files_clear) ModelFiles files = {};
	Guess guess = {};

	if (model_files_find(path, &files, NULL) < 0 || !read_model(path, &files, &guess))
		return (Guess){};
	guess.bytes = files.main ? files.size : 0;
	guess_set_source(&guess, files.main ? basename(files.main) : "config.json");
	return guess;
}
