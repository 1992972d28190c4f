/*
 * A folder often holds the same weights several times, and a job loads one copy.
 *
 * A set is the shards of one file of weights. A part is a component of the model, such as its text
 * encoder.
 * - Within a format, sets whose paths differ only in a variant such as the precision are copies of
 *   one part. The largest is kept.
 * - Different parts add up, so an unknown name errs toward too much memory.
 * - Formats name their parts differently, so they are compared by total size. The first in the
 *   table that is large enough to be the whole model is kept.
 * - A format that is too small to be a copy, such as an adapter's, is kept too.
 */
#include "client/memory/model-names.h"

#include <fnmatch.h>
#include <regex.h>

#include "lib/text.h"

/* A format this many times smaller than the largest is no copy: 4-bit weights are 1/8 of fp32. */
#define COPY_RATIO_MAX 10

/* A format this many times smaller than the largest may be incomplete: fp16 is 1/2 of fp32. */
#define WHOLE_RATIO_MAX 3

/* The words with which a name says which copy or shard it is, as in "-Q4_K_M" or "-#-of-3". */
#define VARIANT                                                                                    \
	"(^|[-_.])(#|b?f(p|loat)?(8|16|32)|(mx|nv)fp4|q?u?int[48]|[it]?q[1-8](f16)?|bnb4|[48]bit|" \
	"ud|quant(ized)?|o[1-4]|merged|with_past|non_ema)"                                         \
	"([-_.]([0-9]+|[ksml]|x+[sl]|nl|of|avx[0-9]*|vnni|arm64))*([-_.]|$)"
/* A file or a folder with such a name holds no particular part. */
#define WHOLE "^(model|consolidated|original)?$"

static const char *const formats[] = {
	"*.safetensors",
	"@(*.gguf|ggml*.bin)",
	"*pytorch_model*.bin",
	"*.@(pth|pt|ckpt)",
	"*.onnx",
	"openvino*.bin",
	"*.h5",
	"*.msgpack",
	"*.ot",
	"*.tflite",
	"weight.bin",
};

/* A diffusers pipeline has its parts in subfolders, and beside them checkpoints of the whole. */
#define FORMAT_CHECKPOINT ((int)ELEMENTSOF(formats))
#define FORMAT_COUNT (FORMAT_CHECKPOINT + 1)

typedef struct WeightsFile {
	ModelFile *file;
	int format;
	char *part, *set;
	uint64_t set_size;
} WeightsFile;

typedef struct Survey {
	WeightsFile *items;
	size_t count;
	regex_t variant, whole;
} Survey;

bool model_name_to_set(char *path)
{
	char *name = basename(path), *onnx = strstr(name, ".onnx");

	if (onnx && fnmatch(".onnx?([._]data*)", onnx, FNM_EXTMATCH) == 0) {
		onnx[strlen(".onnx")] = '\0';
		return true;
	}
	for (char *of = name; (of = strstr(of, "-of-")); of++) {
		char *number = of;

		while (number > name && isdigit((unsigned char)number[-1]))
			number--;
		if (number < of && isdigit((unsigned char)of[strlen("-of-")])) {
			*number = '#';
			memmove(number + 1, of, strlen(of) + 1);
			return true;
		}
	}
	return false;
}

static int format_of(const char *path)
{
	char name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%s", basename(path));
	model_name_to_set(name);
	for (size_t i = 0; i < ELEMENTSOF(formats); i++)
		if (fnmatch(formats[i], name, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			return (int)i;
	return -1;
}

bool model_name_is_weights(const char *path)
{
	return format_of(path) >= 0;
}

/* "unet/weights.fp16.bin" gives "/unet/weights", and "Q8_0/x-Q8_0-#-of-2.gguf" gives "/x". */
static char *part_of(const Survey *survey, const char *set)
{
	char path[PATH_MAX], part[PATH_MAX] = "", *rest = path;

	snprintf(path, sizeof(path), "%.*s", (int)(strrchr(set, '.') - set), set);
	for (char *name; (name = strsep(&rest, "/"));) {
		regmatch_t match;

		/* A folder that is named after its files adds nothing to their names. */
		if (rest && startswith(rest, name))
			continue;
		while (regexec(&survey->variant, name, 1, &match, 0) == 0) {
			/* What follows keeps the separator before it. */
			const char *tail = name + match.rm_eo - (name[match.rm_eo] && match.rm_so);

			memmove(name + match.rm_so, tail, strlen(tail) + 1);
		}
		if (regexec(&survey->whole, name, 0, NULL, 0) != 0)
			text_append(part, sizeof(part), "/%s", name);
	}
	return text_to_lower(strdup(part));
}

static bool is_beside_pipeline(const char *path)
{
	char index[PATH_MAX + NAME_MAX];

	snprintf(index, sizeof(index), "%.*smodel_index.json", (int)(basename(path) - path), path);
	return access(index, F_OK) == 0;
}

static int survey_add(Survey *survey, ModelFile *file, const char *relative)
{
	int format = format_of(relative);
	WeightsFile *weights;

	if (format < 0)
		return 0;
	if (is_beside_pipeline(file->path))
		format = FORMAT_CHECKPOINT;
	if (ARRAY_APPEND(survey->items, survey->count, (WeightsFile){ file, format }) < 0)
		return -ENOMEM;
	weights = &survey->items[survey->count - 1];
	weights->set = strdup(relative);
	if (!weights->set)
		return -ENOMEM;
	model_name_to_set(weights->set);
	weights->part = part_of(survey, weights->set);
	return weights->part ? 0 : -ENOMEM;
}

static void survey_clear(Survey *survey)
{
	ARRAY_FOREACH(weights, survey->items, survey->count) {
		free(weights->part);
		free(weights->set);
	}
	free(survey->items);
	regfree(&survey->variant);
	regfree(&survey->whole);
}

static int by_set(const void *a, const void *b)
{
	return strcmp(((const WeightsFile *)a)->set, ((const WeightsFile *)b)->set);
}

static void measure_sets(Survey *survey)
{
	WeightsFile *items = survey->items;

	qsort(items, survey->count, sizeof(*items), by_set);
	for (size_t first = 0, end = 0; first < survey->count;) {
		uint64_t size = 0;

		for (; end < survey->count && by_set(&items[first], &items[end]) == 0; end++)
			size = model_size_add(size, items[end].file->size);
		for (; first < end; first++)
			items[first].set_size = size;
	}
}

static int by_part(const WeightsFile *a, const WeightsFile *b)
{
	return (a->format - b->format) ?: strcmp(a->part, b->part);
}

static int by_part_and_largest_set(const void *a, const void *b)
{
	const WeightsFile *first = a, *second = b;
	int size = (first->set_size < second->set_size) - (first->set_size > second->set_size);

	return by_part(a, b) ?: size ?: strcmp(first->file->path, second->file->path);
}

static void mark_other_variants(Survey *survey)
{
	const WeightsFile *largest = survey->items;

	qsort(survey->items, survey->count, sizeof(WeightsFile), by_part_and_largest_set);
	ARRAY_FOREACH(weights, survey->items, survey->count) {
		if (by_part(weights, largest) != 0)
			largest = weights;
		weights->file->left_out = by_set(weights, largest) != 0;
	}
}

static void mark_other_formats(Survey *survey)
{
	uint64_t sizes[FORMAT_COUNT] = {}, largest = 0;
	int chosen = 0;

	ARRAY_FOREACH(weights, survey->items, survey->count) {
		uint64_t *size = &sizes[weights->format];

		if (!weights->file->left_out)
			*size = model_size_add(*size, weights->file->size);
		largest = MAX(largest, *size);
	}
	while (chosen < FORMAT_COUNT && sizes[chosen] <= largest / WHOLE_RATIO_MAX)
		chosen++;
	ARRAY_FOREACH(weights, survey->items, survey->count)
		if (weights->format != chosen && sizes[weights->format] > largest / COPY_RATIO_MAX)
			weights->file->left_out = true;
}

int model_names_mark_copies(const char *folder, ModelFiles *files)
{
	_cleanup_(survey_clear) Survey survey = {};
	const WeightsFile *largest = NULL;

	if (regcomp(&survey.variant, VARIANT, REG_EXTENDED | REG_ICASE) != 0 ||
	    regcomp(&survey.whole, WHOLE, REG_EXTENDED | REG_ICASE) != 0)
		return -ENOMEM;
	ARRAY_FOREACH(file, files->items, files->count)
		if (survey_add(&survey, file, file->path + strlen(folder)) < 0)
			return -ENOMEM;
	if (survey.count == 0)
		return 0;
	measure_sets(&survey);
	mark_other_variants(&survey);
	mark_other_formats(&survey);
	ARRAY_FOREACH(weights, survey.items, survey.count)
		if (!weights->file->left_out && (!largest || weights->set_size > largest->set_size))
			largest = weights;
	files->main = largest ? largest->file->path : NULL;
	return 0;
}
