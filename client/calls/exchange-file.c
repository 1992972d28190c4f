/* The files of export and import. */
#include "client/calls/exchange.h"
#include "client/output/output.h"
#include "lib/file.h"
#include "lib/parse.h"
#include "lib/text.h"

#define FORMAT_VERSION 1

static int load(const Collection *collection, const char *path, json_t **ret_root, Error *error)
{
	_cleanup_(freep) char *text = NULL;
	json_error_t problem;
	size_t size;
	int r;

	/* /dev/stdin cannot be opened when it is a socket, or under sudo another user's pipe. */
	r = streq(path, "-") ? file_read_fd(STDIN_FILENO, collection->bytes_max, &text, &size)
			     : file_read(AT_FDCWD, path, collection->bytes_max, &text, &size);
	if (r >= 0)
		r = text_decode(&text, &size);
	if (r == -EFBIG)
		return error_set(error, -EIO, "%s is larger than the limit of %zu MiB", path,
				 collection->bytes_max >> 20);
	if (r < 0)
		return error_set(error, -EIO, "cannot read %s: %s", path, strerror(-r));
	if (json_check_complexity(text, VARLINK_DEPTH_MAX - 1, collection->values_max, path,
				  error) < 0)
		return -EBADMSG;
	r = json_parse(text, size, JSON_REJECT_DUPLICATES, ret_root, &problem);
	if (r == -ENOMEM)
		return error_set(error, -EIO, "cannot read %s: %s", path, strerror(-r));
	if (r < 0)
		return error_set(error, -EBADMSG, "%s:%d: this is not JSON: %s", path, problem.line,
				 problem.text);
	return 0;
}

/* Tools that hold every number as a float write 4 as 4.0. */
static bool is_whole_real(const json_t *value)
{
	double number = json_real_value(value);

	return json_is_real(value) && number >= 0 && number < 0x1p53 &&
	       number == (double)(json_int_t)number;
}

/*
 * Lowercases the field names. Unknown fields are ignored for forward compatibility, so "Dtype"
 * would otherwise be dropped silently.
 */
static int lower_names(json_t *object, Error *error)
{
	_cleanup_(json_decrefp) json_t *lowered = json_object();
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value) {
		_cleanup_(freep) char *lower = text_to_lower(strdup(name));

		if (lower && json_object_get(lowered, lower))
			return error_set(error, -EINVAL, "\"%.64s\" is given twice", lower);
		if (json_object_set(lowered, lower, value) < 0)
			return -ENOMEM;
	}
	return json_object_clear(object) == 0 && json_object_update(object, lowered) < 0 ? -ENOMEM
											 : 0;
}

static int normalize(json_t *object, Error *error)
{
	bool has_capitals = false;

	for (void *member = json_object_iter(object); member;
	     member = json_object_iter_next(object, member)) {
		const json_t *value = json_object_iter_value(member);

		for (const char *c = json_object_iter_key(member); *c; c++)
			has_capitals |= isupper((unsigned char)*c) != 0;
		if (is_whole_real(value) &&
		    json_object_iter_set_new(object, member,
					     json_integer((json_int_t)json_real_value(value))) < 0)
			return -ENOMEM;
	}
	return has_capitals ? lower_names(object, error) : 0;
}

int exchange_blame_file(const char *path, int code, Error *error)
{
	Error cause = *error;

	if (code != -EINVAL)
		return code;
	error_format(error, "%s: %s", path, cause.message);
	error_hint(error, "%s", cause.hint);
	return -EBADMSG;
}

/* The fields that list and probe print as JSON are accepted too, without a note. */
static void note_unknown_field(const Collection *collection, const char *path, json_t *root)
{
	static const char *const known[] = { "format_version", "fingerprint", "verdicts",
					     "unused",         "complete",    "notes" };
	const char *name;
	json_t *value;

	json_object_foreach(root, name, value)
		if (!streq(name, collection->list) &&
		    parse_word(name, known, ELEMENTSOF(known)) < 0) {
			note("%s has the unknown field \"%.64s\", which is ignored", path, name);
			return;
		}
}

int exchange_read(const Collection *collection, const char *path, json_t **ret_items, Error *error)
{
	_cleanup_(json_decrefp) json_t *root = NULL;
	json_t *items, *item, *fingerprint;
	const char *list = collection->list;
	unsigned version = FORMAT_VERSION;
	size_t index;
	int r = load(collection, path, &root, error);

	if (r < 0)
		return r;
	r = normalize(root, error);
	if (r < 0)
		return exchange_blame_file(path, r, error);
	r = json_read_unsigned(root, "format_version", 1, INT_MAX, &version, error);
	if (r < 0)
		return exchange_blame_file(path, r, error);
	if (version > FORMAT_VERSION)
		return error_set(error, -EBADMSG,
				 "%s is from a newer numapin (format %u, not %d): upgrade this one",
				 path, version, FORMAT_VERSION);
	items = json_is_array(root) ? root : json_object_get(root, list);
	if (!json_is_array(items))
		return error_set(error, -EBADMSG, "%s has no array called \"%s\"", path, list);
	if (json_array_size(items) > collection->items_max)
		return error_set(error, -EBADMSG, "%s has %zu %s, more than the limit of %zu", path,
				 json_array_size(items), list, collection->items_max);
	note_unknown_field(collection, path, root);
	fingerprint = json_get(root, "fingerprint");
	json_array_foreach(items, index, item) {
		r = normalize(item, error);
		if (r < 0)
			return exchange_blame_file(path, r, error);
		if (fingerprint && !json_get(item, "fingerprint"))
			json_object_set(item, "fingerprint", fingerprint);
	}
	*ret_items = json_incref(items);
	return 0;
}

static int save(const char *path, const char *text)
{
	_cleanup_(closep) int fd = -1;
	char temporary[PATH_MAX + 32];
	struct stat old = { .st_mode = S_IFREG | 0666 };
	int r;

	if (streq(path, "-"))
		return file_write_all(STDOUT_FILENO, text, strlen(text));
	if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode)) {
		fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
		return fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
	}
	snprintf(temporary, sizeof(temporary), "%s.%d~", path, getpid());
	fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old.st_mode & 0666);
	if (fd < 0)
		return -errno;
	r = file_write_all(fd, text, strlen(text));
	if (r >= 0 && (close(TAKE_FD(fd)) < 0 || rename(temporary, path) < 0))
		r = -errno;
	if (r < 0)
		(void)unlink(temporary);
	return r;
}

int exchange_write_text(const char *path, const char *text, Error *error)
{
	int r = save(path, text);

	return r < 0 ? error_set(error, -EIO, "cannot write %s: %s", path, strerror(-r)) : 0;
}

int exchange_write(const Collection *collection, const char *path, json_t *items, Error *error)
{
	_cleanup_(json_decrefp) json_t *root =
		json_pack("{si sO}", "format_version", FORMAT_VERSION, collection->list, items);
	_cleanup_(freep) char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	size_t size = text ? strlen(text) + 1 : 0;
	char *grown = text ? realloc(text, size + 1) : NULL;

	if (!grown)
		return -ENOMEM;
	text = grown;
	strcpy(text + size - 1, "\n");
	if (json_array_size(items) <= collection->items_max && size <= collection->bytes_max &&
	    json_check_complexity(text, INT_MAX, collection->values_max, path, NULL) >= 0)
		return exchange_write_text(path, text, error);
	error_format(error, "%zu %s in %s are more than one import takes, so nothing is written",
		     json_array_size(items), collection->list, SIZE_TEXT(size));
	error_hint(error, "export them in parts, %s", collection->how_to_narrow);
	return -EFBIG;
}
