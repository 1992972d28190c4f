#include "client/calls/exchange.h"

#include <iconv.h>

#include "client/calls/client.h"
#include "client/output/output.h"
#include "lib/file.h"
#include "lib/text.h"

#define FORMAT_VERSION 1

static int utf16_to_utf8(char **text, size_t *size)
{
	_cleanup_(freep) char *utf8 = NULL;
	size_t left = *size, room = 2 * *size, converted;
	char *from = *text, *to;
	iconv_t converter;

	to = utf8 = calloc(room + 1, 1);
	if (!utf8)
		return -ENOMEM;
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return -EILSEQ;
	converted = iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	if (converted == SIZE_MAX)
		return -EILSEQ;
	*size = to - utf8;
	free(*text);
	*text = TAKE_PTR(utf8);
	return 0;
}

static int load(const char *path, json_t **ret_root, Error *error)
{
	_cleanup_(freep) char *text = NULL;
	json_error_t problem;
	const char *start;
	size_t size;
	int r;

	/* /dev/stdin cannot be opened when it is a socket, or under sudo another user's pipe. */
	r = streq(path, "-") ? file_read_fd(STDIN_FILENO, VARLINK_CALL_MAX, &text, &size)
			     : file_read(AT_FDCWD, path, VARLINK_CALL_MAX, &text, &size);
	if (r >= 0 && text_is_utf16(text))
		r = utf16_to_utf8(&text, &size);
	if (r == -EFBIG)
		return error_set(error, -EIO, "%s is larger than the limit of %u MiB", path,
				 VARLINK_CALL_MAX >> 20);
	if (r < 0)
		return error_set(error, -EIO, "cannot read %s: %s", path, strerror(-r));
	start = text_skip_byte_order_mark(text);
	*ret_root = json_loadb(start, size - (start - text), JSON_REJECT_DUPLICATES, &problem);
	if (!*ret_root)
		return error_set(error, -EBADMSG, "%s:%d: this is not JSON: %s", path, problem.line,
				 problem.text);
	return 0;
}

/* Tools that hold every number as a float write 4 as 4.0. */
static json_t *restore_integer(json_t *value)
{
	double number = json_real_value(value);

	if (json_is_real(value) && number >= 0 && number < 0x1p53 &&
	    number == (double)(json_int_t)number)
		return json_integer((json_int_t)number);
	return json_incref(value);
}

/* Unknown fields are skipped, for later versions' sake, and "Dtype" must not pass for one. */
static int normalize(json_t *object, Error *error)
{
	_cleanup_(json_decrefp) json_t *lowered = json_object();
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value) {
		_cleanup_(freep) char *lower = text_to_lower(strdup(name));

		if (lower && json_object_get(lowered, lower))
			return error_set(error, -EINVAL, "\"%.64s\" is given twice", lower);
		if (json_object_set_new(lowered, lower, restore_integer(value)) < 0)
			return -ENOMEM;
	}
	return json_object_clear(object) == 0 && json_object_update(object, lowered) < 0 ? -ENOMEM
											 : 0;
}

/* Puts the file's name before a message about what it holds. That is a failure, not bad usage. */
static int blame_file(const char *path, int code, Error *error)
{
	return code == -EINVAL ? error_set(error, -EBADMSG, "%s: %s", path, error->message) : code;
}

int exchange_read(const char *path, const char *list, json_t **ret_items, Error *error)
{
	_cleanup_(json_decrefp) json_t *root = NULL;
	json_t *items, *item, *fingerprint;
	unsigned version = FORMAT_VERSION;
	size_t index;
	int r = load(path, &root, error);

	if (r < 0)
		return r;
	r = normalize(root, error);
	if (r < 0)
		return blame_file(path, r, error);
	r = json_read_unsigned(root, "format_version", 1, INT_MAX, &version, error);
	if (r < 0)
		return blame_file(path, r, error);
	if (version > FORMAT_VERSION)
		return error_set(error, -EBADMSG,
				 "%s is from a newer numapin (format %u, not %d): upgrade this one",
				 path, version, FORMAT_VERSION);
	items = json_is_array(root) ? root : json_object_get(root, list);
	if (!json_is_array(items))
		return error_set(error, -EBADMSG, "%s has no array called \"%s\"", path, list);
	fingerprint = json_get(root, "fingerprint");
	json_array_foreach(items, index, item) {
		r = normalize(item, error);
		if (r < 0)
			return blame_file(path, r, error);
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

static int write_items(const char *path, const char *list, json_t *items, Error *error)
{
	_cleanup_(json_decrefp) json_t *root =
		json_pack("{si sO}", "format_version", FORMAT_VERSION, list, items);
	_cleanup_(freep) char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	char *line;
	int r;

	if (!text || asprintf(&line, "%s\n", text) < 0)
		return -ENOMEM;
	r = exchange_write_text(path, line, error);
	free(line);
	return r;
}

/* Prints "3 profiles imported.", or as JSON the count under `done`, with the reply's notes. */
static void report(const Collection *collection, const Arguments *arguments, const char *done,
		   size_t count, const json_t *reply)
{
	_cleanup_(json_decrefp) json_t *object =
		json_pack("{sI sO* sO*}", done, (json_int_t)count, "unused",
			  json_get(reply, "unused"), "notes", json_get(reply, "notes"));

	if (arguments_get(arguments, "json"))
		print_json(object);
	else
		printf("%zu %s%s %s.\n", count, collection->noun, plural(count), done);
}

int exchange_export(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *path = arguments->words[1];
	int r = call_once(collection->list_method, filter, &reply, error);
	json_t *items = json_get(reply, collection->list);

	if (r < 0)
		return r;
	if (json_array_size(items) == 0)
		return error_set(error, -ENOENT, "%s", collection->nothing_to_export);
	r = write_items(path, collection->list, items, error);
	if (r >= 0 && !streq(path, "-"))
		report(collection, arguments, "exported", json_array_size(items), reply);
	return r;
}

int exchange_import(const Collection *collection, const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *path = arguments->words[1];
	json_t *items;
	int r = exchange_read(path, collection->list, &items, error);

	if (r < 0)
		return r;
	r = call_once(collection->import_method, json_pack("{so}", collection->list, items), &reply,
		      error);
	if (r < 0)
		return blame_file(path, r, error);
	report(collection, arguments, "imported", json_get_integer(reply, "imported"), reply);
	return 0;
}

int exchange_forget(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = call_once(collection->forget_method, filter, &reply, error);

	if (r >= 0)
		report(collection, arguments, "forgotten", json_get_integer(reply, "forgotten"),
		       reply);
	return r;
}
